// Takes events of any length, and sends each down the pipeline as a frame of at most SLOTS cycles.
// An event closes at its 32nd word at the latest, which bounds the latency; the rest is swallowed.
// Every slot of every frame gets the next address on a ring of 32; all memories are written by it.
module trackfpga_framer #(
    parameter SLOTS = 2,
    parameter DECODING = 1  // cycles from a word to its decoded hits
) (
    input  wire clk,
    input  wire reset,
    input  wire tvalid,
    input  wire tlast,
    output wire tready,
    input  wire room,  // for one more word of output
    output wire reserve,
    // Beside the decoded hits.
    output wire present,
    output wire closing,
    output wire [4:0] word,
    output reg  [4:0] filling,  // the address of the event's slot 0
    // One cycle after `closing`, the frame starts.
    output reg  valid,
    output reg  last,
    output reg  [3:0] slot,
    output reg  [4:0] base,
    output reg  [4:0] address,
    output reg  [4:0] last_address
);
    localparam [3:0] LAST_SLOT = SLOTS - 1;
    reg [4:0] count;
    reg [3:0] slots_used, busy;
    reg surplus, closed;
    wire take = tvalid && tready && !closed;
    wire close = tlast || &count;
    wire [3:0] final_slot;

    // An event may not end before the last one's frame has, or it would replace that frame's hits.
    assign tready = !reset && (closed || (room || surplus) && !(tlast && busy != 0));
    assign reserve = take && !surplus;

    always @(posedge clk) begin
        if (busy != 0) busy <= busy - 1'b1;
        if (take) begin
            count <= count + 1'b1;
            if (slots_used == LAST_SLOT) surplus <= 1'b1;
            else slots_used <= slots_used + 1'b1;
            if (close) {count, slots_used, surplus, busy} <= {10'd0, slots_used};
        end
        if (tvalid && tready) closed <= !tlast && (closed || close);
        if (reset) {count, slots_used, surplus, closed, busy} <= 0;
    end

    trackfpga_delay #(.WIDTH(2), .CYCLES(DECODING)) flags (
        .clk(clk), .clear(reset), .in({take, take && close}), .out({present, closing}));
    trackfpga_delay #(.WIDTH(9), .CYCLES(DECODING)) counts (
        .clk(clk), .clear(1'b0), .in({count, slots_used}), .out({word, final_slot}));

    always @(posedge clk) begin
        {slot, address} <= {slot + 1'b1, address + 1'b1};
        last <= address + 1'b1 == last_address;
        if (last) valid <= 1'b0;
        if (closing) begin
            {valid, last, slot, base, address} <= {1'b1, final_slot == 0, 4'd0, filling, filling};
            last_address <= filling + {1'b0, final_slot};
            filling <= filling + {1'b0, final_slot} + 1'b1;
        end
        if (reset) {valid, filling} <= 0;
    end
endmodule
