package contenthash

import "sluice/internal/data/input"

var (
	IdentifyFile  = input.IdentifyFile
	IdentifyPiece = input.IdentifyPiece
)
