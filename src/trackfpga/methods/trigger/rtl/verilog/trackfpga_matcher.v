// Gives each hit in turn its best free edge upstream; of equal edges, that to the lowest lane. An edge gives
// way to the next hit's edge to the same sender, if that is the next hit's best and is better.
// The results follow by four cycles.
module trackfpga_matcher #(
    parameter SLOTS = 2,
    parameter LANES = 1,
    parameter BITS = 1,
    parameter CUT = 0
) (
    input  wire clk,
    input  wire [LANES-1:0] valid,
    input  wire [LANES*5-1:0] senders,
    input  wire [LANES*BITS-1:0] logits,
    input  wire [4:0] base,  // two cycles later than those
    input  wire starting,  // three cycles later
    output reg  linked,
    output reg  [4:0] sender,
    output reg  [BITS-1:0] logit,
    output reg  [SLOTS-1:0] taken  // the senders, by slot
);
    // With the sign bit flipped, logits compare as unsigned numbers.
    localparam integer LOWEST = CUT + (1 << BITS - 1);
    function [BITS-1:0] rank(input [BITS-1:0] value);
        rank = {!value[BITS-1], value[BITS-2:0]};
    endfunction

    reg [LANES*5-1:0] senders_1, senders_2, senders_3;
    reg [LANES*BITS-1:0] logits_1, logits_2, logits_3;
    reg [LANES-1:0] passes_1, passes_2, passes_3, outbid;
    reg [LANES*LANES-1:0] beats_1, beats_2, beats_3;
    reg [LANES*SLOTS-1:0] wants;
    wire [SLOTS-1:0] gone = starting ? {SLOTS{1'b0}} : taken;
    reg [LANES-1:0] free, wins;
    reg [SLOTS-1:0] takes;
    reg [4+BITS:0] winner;
    integer k, other;

    always @(posedge clk) begin
        {senders_1, senders_2, senders_3} <= {senders, senders_1, senders_2};
        {logits_1, logits_2, logits_3} <= {logits, logits_1, logits_2};
        {passes_2, beats_2, beats_3} <= {passes_1, beats_1, beats_2};
        for (k = 0; k < LANES; k = k + 1) begin
            passes_1[k] <= valid[k] && {1'b0, rank(logits[k*BITS+:BITS])} >= LOWEST[BITS:0];
            for (other = 0; other < LANES; other = other + 1)
                beats_1[k*LANES+other] <= k == other || (k < other
                    ? !(rank(logits[other*BITS+:BITS]) > rank(logits[k*BITS+:BITS]))
                    : rank(logits[k*BITS+:BITS]) > rank(logits[other*BITS+:BITS]));
            // Addresses differ from frame to frame, so no hit gives way to one of the next event.
            outbid[k] <= senders[k*5+:5] == senders_1[k*5+:5]
                && rank(logits[k*BITS+:BITS]) > rank(logits_1[k*BITS+:BITS]);
            passes_3[k] <= passes_2[k] && !(passes_1[k] && outbid[k] && &(beats_1[k*LANES+:LANES] | ~passes_1));
            for (other = 0; other < SLOTS; other = other + 1)
                wants[k*SLOTS+other] <= other % LANES == k && senders_2[k*5+:4] == base[3:0] + other[3:0];
        end
        {linked, sender, logit, taken} <= {|free, winner, gone | takes};
    end

    integer lane;
    always @* begin
        {takes, winner} = 0;
        for (lane = 0; lane < LANES; lane = lane + 1)
            free[lane] = passes_3[lane] && !(|(wants[lane*SLOTS+:SLOTS] & gone));
        for (lane = 0; lane < LANES; lane = lane + 1) begin
            wins[lane] = free[lane] && &(beats_3[lane*LANES+:LANES] | ~free);
            takes = takes | wants[lane*SLOTS+:SLOTS] & {SLOTS{wins[lane]}};
            winner = winner | {senders_3[lane*5+:5], logits_3[lane*BITS+:BITS]} & {5 + BITS{wins[lane]}};
        end
    end
endmodule
