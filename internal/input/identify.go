package input

import (
	"fmt"
	"path"

	"sluice/internal/plan"
)

// IdentifyFile gives a text that is equal for two files only if they are read alike under one
// format. It is empty if that cannot be told.
func IdentifyFile(file plan.File) string {
	return IdentifyPiece(plan.Piece{File: file, End: file.Size})
}

// IdentifyPiece gives a text that is equal for two pieces only if a mapper gets the same bytes of
// them under one format. It is empty if that cannot be told.
func IdentifyPiece(piece plan.Piece) string {
	file, name := piece.File, piece.File.Location
	if file.Content != "" {
		name, file.Pin = path.Ext(name), ""
	} else if file.Pin == "" {
		return ""
	}
	return fmt.Sprintf("%q %q %q %d %d %d %v %v %q %v %v", name, file.Pin, file.Content, file.Size, piece.Start, piece.End,
		piece.Exact, piece.CREnded, file.Reading.Packing, file.Reading.Members, file.Reading.Cutoff)
}
