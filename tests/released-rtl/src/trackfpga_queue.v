// A FIFO at the end of a pipeline that cannot stall: a word's place is reserved when it enters the
// pipeline, and written when it comes out. The output is registered.
module trackfpga_queue #(
    parameter WIDTH = 1,
    parameter DEPTH_BITS = 5
) (
    input  wire clk,
    input  wire reset,
    output wire room,
    input  wire reserve,
    input  wire write,
    input  wire [WIDTH-1:0] written,
    output reg  valid,
    input  wire ready,
    output reg  [WIDTH-1:0] head
);
    (* ram_style = "distributed" *) reg [WIDTH-1:0] words[0:(1<<DEPTH_BITS)-1];
    // One bit more than an address, which tells full from empty.
    reg [DEPTH_BITS:0] reserved_to, written_to, read_to;
    wire waiting = read_to != written_to;
    wire advance = ready || !valid;

    assign room = (reserved_to ^ read_to) != {1'b1, {DEPTH_BITS{1'b0}}};

    always @(posedge clk) begin
        if (write) words[written_to[DEPTH_BITS-1:0]] <= written;
        if (advance) head <= words[read_to[DEPTH_BITS-1:0]];
        if (advance) valid <= waiting;
        if (reserve) reserved_to <= reserved_to + 1'b1;
        if (write) written_to <= written_to + 1'b1;
        if (advance && waiting) read_to <= read_to + 1'b1;
        if (reset) {valid, reserved_to, written_to, read_to} <= 0;
    end
endmodule
