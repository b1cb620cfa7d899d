// Finds a hit's nearest neighbours in another layer. Lane k sees the slots k, k + LANES, ... of that layer,
// and passes on to the next of them wherever the hit lies beyond their midpoint.
module trackfpga_nearest #(
    parameter SLOTS = 2,
    parameter LANES = 1,
    parameter BITS = 1
) (
    input  wire clk,
    // The other layer's hits, as they get their slots.
    input  wire keep,
    input  wire [3:0] filled,
    input  wire [BITS-1:0] angle,
    input  wire starting,  // the frame's first cycle
    // From the frame's second cycle on, a hit a cycle.
    input  wire [3:0] hits,
    input  wire [SLOTS*5-1:0] addresses,
    input  wire own_valid,
    input  wire [BITS-1:0] own_angle,
    // One cycle later.
    output wire [LANES-1:0] valid,
    output wire [LANES*5-1:0] chosen
);
    reg [LANES*BITS-1:0] recent;
    wire [(LANES+1)*BITS-1:0] window = {recent, angle};
    wire [BITS-1:0] earlier = window[LANES*BITS+:BITS];
    // With the sign bit flipped, signed numbers compare as unsigned ones.
    wire [BITS:0] midpoint = {!earlier[BITS-1], earlier[BITS-2:0]} + {1'b0, !angle[BITS-1], angle[BITS-2:0]};
    wire [BITS-1:0] own = {!own_angle[BITS-1], own_angle[BITS-2:0]};
    always @(posedge clk) if (keep) recent <= window[LANES*BITS-1:0];

    genvar s;
    generate
        for (s = 0; s < SLOTS; s = s + 1) begin : slot
            localparam [3:0] NUMBER = s;
            wire [4:0] best;
            if (s < LANES) begin : first
                assign best = addresses[s*5+:5];
            end else begin : later
                reg [BITS-1:0] filling, held;
                always @(posedge clk) begin
                    if (keep && filled == NUMBER) filling <= midpoint[BITS:1];
                    if (starting) held <= filling;
                end
                assign best = hits > NUMBER && held < own ? addresses[s*5+:5] : slot[s-LANES].best;
            end
            if (s >= SLOTS - LANES) begin : lane
                localparam integer LANE = s % LANES;
                reg found;
                reg [4:0] address;
                always @(posedge clk) {found, address} <= {own_valid && hits > LANE[3:0], best};
                assign {valid[LANE], chosen[LANE*5+:5]} = {found, address};
            end
        end
    endgenerate
endmodule
