// One value for each slot of the last few frames, looked up by address on PORTS ports, with no delay.
module trackfpga_ring #(
    parameter WIDTH = 1,
    parameter PORTS = 1
) (
    input  wire clk,
    input  wire write,
    input  wire [4:0] address,
    input  wire [WIDTH-1:0] written,
    input  wire [PORTS*5-1:0] wanted,
    output wire [PORTS*WIDTH-1:0] found
);
    genvar p;
    generate
        for (p = 0; p < PORTS; p = p + 1) begin : port
            (* ram_style = "distributed" *) reg [WIDTH-1:0] words[0:31];
            always @(posedge clk) if (write) words[address] <= written;
            assign found[p*WIDTH+:WIDTH] = words[wanted[p*5+:5]];
        end
    endgenerate
endmodule
