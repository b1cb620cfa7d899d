// Scores 1 triplets a cycle. The lanes never stall: a word starts only when there is room for its result.
module triplets_core (
    input  wire aclk,
    input  wire aresetn,
    input  wire [63:0] s_triplets_tdata,
    input  wire [7:0] s_triplets_tkeep,
    input  wire s_triplets_tlast,
    input  wire s_triplets_tvalid,
    output wire s_triplets_tready,
    output wire [7:0] m_scores_tdata,
    output wire [0:0] m_scores_tkeep,
    output wire [0:0] m_scores_tuser,
    output wire m_scores_tlast,
    output wire m_scores_tvalid,
    input  wire m_scores_tready
);
    localparam LANES = 1, FEATURES = 8, FEATURE_BITS = 7, TO_LOGIT = 6;
    localparam signed [8:0] LOGIT_CUT = -27;

    wire clk = aclk, reset = !aresetn;
    wire take = s_triplets_tvalid && s_triplets_tready;
    wire logit_valid, logit_last;
    wire [LANES-1:0] keep, logit_keep, passes;
    wire [8*LANES-1:0] logits;
    genvar l, f;
    generate
        for (l = 0; l < LANES; l = l + 1) begin : lanes
            wire [FEATURES*FEATURE_BITS-1:0] features;
            wire [7:0] computed;
            reg [7:0] logit;
            for (f = 0; f < FEATURES; f = f + 1) begin : feature
                assign features[f*FEATURE_BITS+:FEATURE_BITS] = s_triplets_tdata[8*(l*FEATURES+f)+:FEATURE_BITS];
            end
            triplets_network_lane lane (.clk(clk), .in(features), .out(computed));
            always @(posedge clk) logit <= computed;
            assign logits[8*l+:8] = logit;
            assign keep[l] = s_triplets_tkeep[l*FEATURES];
            assign passes[l] = logit_keep[l] && $signed({logit[7], logit}) >= LOGIT_CUT;
        end
    endgenerate
    trackfpga_delay #(.WIDTH(1), .CYCLES(TO_LOGIT)) valid_flag (.clk(clk), .clear(reset), .in(take), .out(logit_valid));
    trackfpga_delay #(.WIDTH(1 + LANES), .CYCLES(TO_LOGIT)) side_band (
        .clk(clk), .clear(1'b0), .in({s_triplets_tlast, keep}), .out({logit_last, logit_keep}));
    trackfpga_queue #(.WIDTH(1 + 10 * LANES), .DEPTH_BITS(5)) score_queue (
        .clk(clk), .reset(reset), .room(s_triplets_tready), .reserve(take), .write(logit_valid),
        .written({logit_last, logit_keep, passes, logits}), .valid(m_scores_tvalid), .ready(m_scores_tready),
        .head({m_scores_tlast, m_scores_tkeep, m_scores_tuser, m_scores_tdata}));
endmodule
