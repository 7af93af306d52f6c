package filename

import (
	"sluice/internal/data/codec"
	"sluice/internal/data/input"
)

var (
	CheckExclude = input.CheckExclude
	IsPlainText  = codec.IsTableName
	MayBeTable   = codec.MayBeTable
)
