// The gather: rows come in order, LANES a word, and are looked up by index on PORTS ports at once.
// Graphs follow one another round a ring, so the next ones fill while the oldest is read.
module trackfpga_table #(
    parameter WIDTH = 1,
    parameter LANES = 1,
    parameter PORTS = 1,
    parameter INDEX_BITS = 1,
    parameter FIRST_INDEX = 0,  // the index of a graph's first row; a lower one reads zero
    parameter DEPTH_BITS = 5
) (
    input  wire clk,
    input  wire reset,
    output wire room,
    input  wire reserve,
    input  wire write,
    input  wire write_last,
    input  wire [LANES*WIDTH-1:0] written,
    output wire complete,  // the oldest graph is all here
    input  wire discard,  // these are its last indices
    input  wire [PORTS*INDEX_BITS-1:0] indices,
    output wire [PORTS*WIDTH-1:0] rows  // one cycle later, and not yet registered
);
    localparam DEPTH = 1 << DEPTH_BITS;
    localparam LANE_BITS = LANES > 1 ? $clog2(LANES) : 1;
    localparam PLACE_BITS = 1 + LANE_BITS + DEPTH_BITS;

    (* ram_style = "distributed" *) reg [DEPTH_BITS:0] graph_ends[0:DEPTH-1];
    reg [DEPTH_BITS:0] reserved_to, written_to, start, graphs_in, graphs_out;
    wire [DEPTH_BITS:0] next_write = written_to + 1'b1;

    assign room = (reserved_to ^ start) != {1'b1, {DEPTH_BITS{1'b0}}};
    assign complete = graphs_in != graphs_out;

    always @(posedge clk) begin
        if (reserve) reserved_to <= reserved_to + 1'b1;
        if (write) written_to <= next_write;
        if (write && write_last) graph_ends[graphs_in[DEPTH_BITS-1:0]] <= next_write;
        if (write && write_last) graphs_in <= graphs_in + 1'b1;
        if (discard) start <= graph_ends[graphs_out[DEPTH_BITS-1:0]];
        if (discard) graphs_out <= graphs_out + 1'b1;
        if (reset) {reserved_to, written_to, start, graphs_in, graphs_out} <= 0;
    end

    // {reads zero, lane, word} of every index: a constant table is smaller and faster than a divider.
    function [PLACE_BITS-1:0] place_of(input integer index);
        integer lane, word;
        begin
            lane = (index - FIRST_INDEX) % LANES;
            word = (index - FIRST_INDEX) / LANES;
            place_of = {index < FIRST_INDEX, lane[LANE_BITS-1:0], word[DEPTH_BITS-1:0]};
        end
    endfunction
    (* rom_style = "logic" *) reg [PLACE_BITS-1:0] places[0:(1<<INDEX_BITS)-1];
    integer index;
    initial for (index = 0; index < 1 << INDEX_BITS; index = index + 1) places[index] = place_of(index);

    genvar p, l;
    generate
        for (p = 0; p < PORTS; p = p + 1) begin : port
            (* ram_style = "distributed" *) reg [LANES*WIDTH-1:0] words[0:DEPTH-1];
            wire [PLACE_BITS-1:0] place = places[indices[p*INDEX_BITS+:INDEX_BITS]];
            reg [DEPTH_BITS-1:0] address;
            reg [LANE_BITS-1:0] lane;
            reg zero;
            always @(posedge clk) begin
                if (write) words[written_to[DEPTH_BITS-1:0]] <= written;
                address <= start[DEPTH_BITS-1:0] + place[DEPTH_BITS-1:0];
                {zero, lane} <= place[PLACE_BITS-1:DEPTH_BITS];
            end
            wire [LANES*WIDTH-1:0] word = words[address];
            wire [WIDTH-1:0] row[0:(1<<LANE_BITS)-1];
            for (l = 0; l < 1 << LANE_BITS; l = l + 1) begin : choice
                assign row[l] = word[(l < LANES ? l : l % (1 << LANE_BITS - 1))*WIDTH+:WIDTH];
            end
            assign rows[p*WIDTH+:WIDTH] = zero ? {WIDTH{1'b0}} : row[lane];
        end
    endgenerate
endmodule
