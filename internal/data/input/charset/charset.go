package charset

import (
	"sluice/internal/data/codec"
	"sluice/internal/data/input"
)

type (
	TextForm    = codec.TextForm
	QuoteFinder = codec.QuoteFinder
)

var (
	CheckName        = input.CheckEncoding
	InspectText      = codec.InspectText
	ErrUnmarkedUTF16 = codec.ErrUnmarkedUTF16
	IsUTF16          = codec.IsUTF16
)
