// `out` is `in`, CYCLES cycles later. Tie `clear` low for data, so that it maps to shift registers.
module trackfpga_delay #(
    parameter WIDTH = 1,
    parameter CYCLES = 1
) (
    input  wire clk,
    input  wire clear,
    input  wire [WIDTH-1:0] in,
    output wire [WIDTH-1:0] out
);
    reg [CYCLES*WIDTH-1:0] held;
    wire [(CYCLES+1)*WIDTH-1:0] chain = {held, in};
    always @(posedge clk) held <= clear ? 0 : chain[CYCLES*WIDTH-1:0];
    assign out = held[(CYCLES-1)*WIDTH+:WIDTH];
endmodule
