// The sum of one message feature over a graph's edges so far, for each of LANES edges a cycle.
// Edges come sorted by receiver, so a node's sum is the difference of two of these, and no two lanes
// ever write to one place. `sums` follows `values` by $clog2(LANES) / 2 + 1 cycles.
module trackfpga_running_sum #(
    parameter LANES = 1,
    parameter BITS = 1,
    parameter SUM_BITS = 2
) (
    input  wire clk,
    input  wire reset,
    input  wire valid,
    input  wire last,
    input  wire [LANES*BITS-1:0] values,
    output reg  [LANES*SUM_BITS-1:0] sums
);
    localparam LEVELS = $clog2(LANES);

    // Sklansky's prefix network, with a register after every second level.
    genvar level, l;
    generate
        for (level = 0; level <= LEVELS; level = level + 1) begin : step
            localparam WIDTH = BITS + level;
            wire is_valid, is_last;
            if (level == 0) begin : given
                assign {is_valid, is_last} = {valid, last};
            end else if (level % 2 == 1) begin : passed
                assign {is_valid, is_last} = {step[level-1].is_valid, step[level-1].is_last};
            end else begin : held
                trackfpga_delay #(.WIDTH(2)) flags (
                    .clk(clk), .clear(reset), .in({step[level-1].is_valid, step[level-1].is_last}),
                    .out({is_valid, is_last}));
            end
            for (l = 0; l < LANES; l = l + 1) begin : lane
                wire [WIDTH-1:0] sum;
                if (level == 0) begin : given
                    assign sum = values[l*BITS+:BITS];
                end else begin : added
                    localparam SPAN = 1 << level - 1;
                    wire [WIDTH-2:0] own = step[level-1].lane[l].sum;
                    wire [WIDTH-1:0] total;
                    if (l / SPAN % 2 == 1) begin : upper
                        wire [WIDTH-2:0] lower = step[level-1].lane[l/SPAN*SPAN-1].sum;
                        assign total = {own[WIDTH-2], own} + {lower[WIDTH-2], lower};
                    end else begin : lower
                        assign total = {own[WIDTH-2], own};
                    end
                    if (level % 2 == 1) begin : passed
                        assign sum = total;
                    end else begin : held
                        trackfpga_delay #(.WIDTH(WIDTH)) register (.clk(clk), .clear(1'b0), .in(total), .out(sum));
                    end
                end
            end
        end
    endgenerate

    reg [SUM_BITS-1:0] carried;
    wire [LANES*SUM_BITS-1:0] totals;
    generate
        for (l = 0; l < LANES; l = l + 1) begin : lane
            wire [BITS+LEVELS-1:0] sum = step[LEVELS].lane[l].sum;
            assign totals[l*SUM_BITS+:SUM_BITS] = carried + {{SUM_BITS - BITS - LEVELS{sum[BITS+LEVELS-1]}}, sum};
        end
    endgenerate

    always @(posedge clk) begin
        sums <= totals;
        if (step[LEVELS].is_valid) carried <= totals[(LANES-1)*SUM_BITS+:SUM_BITS];
        if (reset || step[LEVELS].is_valid && step[LEVELS].is_last) carried <= 0;
    end
endmodule
