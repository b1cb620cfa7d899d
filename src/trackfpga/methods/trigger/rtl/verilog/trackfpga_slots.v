// Decides which of a layer's hits get a slot. A hit repeats, and is dropped, if the last kept one has its
// tube and either its drift time or a twin of its own. A hit for which no slot is left is cut.
module trackfpga_slots #(
    parameter SLOTS = 2,
    parameter HITS_A_TUBE = 1
) (
    input  wire clk,
    input  wire reset,
    input  wire present,
    input  wire closing,
    input  wire late,  // the word at which a long event is closed
    input  wire valid,
    input  wire [8:0] tube,
    input  wire [4:0] drift,
    output wire keep,
    output reg  [3:0] filled,
    // Of the frame, from its first cycle on.
    output reg  [3:0] hits,
    output reg  overflow
);
    localparam [3:0] FULL = SLOTS;
    reg [8:0] last_tube;
    reg [4:0] last_drift;
    reg twinned, cut;
    wire same_tube = filled != 0 && tube == last_tube;
    wire repeats = same_tube && (HITS_A_TUBE == 1 || twinned || drift == last_drift);
    wire fresh = present && valid && (late || !repeats);
    wire no_room = filled == FULL || late;
    wire [3:0] one_more = filled + 1'b1;
    assign keep = fresh && !no_room;

    always @(posedge clk) begin
        if (keep) {filled, last_tube, last_drift, twinned} <= {one_more, tube, drift, same_tube};
        if (fresh && no_room) cut <= 1'b1;
        if (closing) {hits, overflow} <= {keep ? one_more : filled, cut || fresh && no_room};
        if (closing || reset) {filled, cut} <= 0;
    end
endmodule
