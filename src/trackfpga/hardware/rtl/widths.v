// A map for Yosys. Amaranth trims each operand; this extends both to one width, as Verilator's lint asks.
(* techmap_celltype = "$add $sub $mul $eq $ne $lt $le $gt $ge" *)
module widths (A, B, Y);
    parameter _TECHMAP_CELLTYPE_ = "", A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    localparam LONGER = A_WIDTH > B_WIDTH ? A_WIDTH : B_WIDTH, WIDTH = LONGER > Y_WIDTH ? LONGER : Y_WIDTH;
    (* force_downto *) input [A_WIDTH-1:0] A;
    (* force_downto *) input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;
`define EXTENDED(X, BITS, SIGNED) {{WIDTH - BITS{SIGNED && BITS ? X[BITS-1] : 1'b0}}, X}
    (* techmap_chtype = _TECHMAP_CELLTYPE_ *)
    _TECHMAP_PLACEHOLDER_ #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(WIDTH), .B_WIDTH(WIDTH), .Y_WIDTH(Y_WIDTH))
        _TECHMAP_REPLACE_ (.A(`EXTENDED(A, A_WIDTH, A_SIGNED)), .B(`EXTENDED(B, B_WIDTH, B_SIGNED)), .Y(Y));
endmodule
