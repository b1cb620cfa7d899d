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
    genvar i;
    generate
        for (i = 0; i < CYCLES; i = i + 1) begin : stage
            reg [WIDTH-1:0] held;
            if (i == 0) begin : first
                always @(posedge clk) held <= clear ? {WIDTH{1'b0}} : in;
            end else begin : later
                always @(posedge clk) held <= clear ? {WIDTH{1'b0}} : stage[i-1].held;
            end
        end
    endgenerate
    assign out = stage[CYCLES-1].held;
endmodule
