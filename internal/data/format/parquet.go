package format

import (
	"context"
	"errors"
	"io"
	"slices"

	"sluice/internal/data/format/parquet"
	"sluice/internal/plan"
)

// parquetDecoder reads Parquet files, which split between row groups.
type parquetDecoder struct{}

func (parquetDecoder) Boundaries(_ context.Context, name string, file *io.SectionReader, codec plan.Codec, targets []int64) ([]int64, error) {
	if codec != "" { // The whole file was compressed again, so its row groups have no stored offsets.
		return nil, nil
	}
	offsets, err := parquet.RowGroupOffsets(file)
	if len(offsets) == 0 {
		return nil, parquetError(name, err)
	}
	nearest := make([]int64, len(targets))
	for i, target := range targets {
		at, _ := slices.BinarySearch(offsets, target)
		if at == len(offsets) || at > 0 && target-offsets[at-1] < offsets[at]-target {
			at--
		}
		nearest[i] = offsets[at]
	}
	return slices.Compact(nearest), nil
}

func (parquetDecoder) Decode(ctx context.Context, piece Piece, emit func(line []byte) error) error {
	file, err := piece.File()
	if err != nil {
		return err
	}
	return parquetError(piece.Name, parquet.Read(ctx, parquet.Request{
		Name: piece.Name, File: file, OpenRange: piece.OpenRange, Start: piece.Start, End: piece.End, Columns: piece.Settings.Columns,
		Coded: piece.Coded, Memory: piece.Memory, Reserve: piece.Reserve, Scratch: piece.Scratch,
	}, emit))
}

func checkParquetColumns(name string, file *io.SectionReader, columns []string) error {
	return parquetError(name, parquet.CheckColumns(name, file, columns))
}

func parquetError(name string, err error) error {
	if bad, ok := errors.AsType[*parquet.Error](err); ok {
		return Errorf(name, bad.Remedy, "%s", bad.Problem)
	}
	return err
}
