// The handshake of an input stream. A graph ends after WORDS words at the latest, and its surplus is
// swallowed, so that a graph beyond the capacity can neither stall the core nor harm the next one.
module trackfpga_intake #(
    parameter WORDS = 1
) (
    input  wire clk,
    input  wire reset,
    input  wire tvalid,
    input  wire tlast,
    output wire tready,
    input  wire room,
    output wire take,
    output wire last
);
    localparam BITS = $clog2(WORDS + 1);
    localparam integer FINAL = WORDS - 1;
    reg [BITS-1:0] count;
    reg surplus;

    assign tready = room || surplus;
    assign take = tvalid && room && !surplus;
    assign last = tlast || count == FINAL[BITS-1:0];

    always @(posedge clk) begin
        if (take) count <= last ? {BITS{1'b0}} : count + 1'b1;
        if (tvalid && tready) surplus <= !tlast && (surplus || last);
        if (reset) {count, surplus} <= 0;
    end
endmodule
