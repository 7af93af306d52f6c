package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/data/format/warc"
	"sluice/internal/plan"
)

// warcDecoder gives a JSON line for each record of a web archive.
type warcDecoder struct{}

func (warcDecoder) Boundaries(ctx context.Context, _ string, file *io.SectionReader, compression plan.Codec, targets []int64) ([]int64, error) {
	switch compression {
	case "":
		return warc.PlainStarts(ctx, file, targets)
	case plan.Gzip:
		return warc.GzipStarts(ctx, file, targets)
	}
	return nil, nil
}

var warcColumns = []string{"type", "url", "date", "headers", "body"}

func (warcDecoder) Decode(_ context.Context, piece Piece, emit func(line []byte) error) error {
	withBody := piece.Settings.Columns == nil
	for _, column := range piece.Settings.Columns {
		name, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(column)), ".")
		if !slices.Contains(warcColumns, name) {
			return Errorf(piece.Name, `name a header as "headers.Content-Type", and the HTTP status as "headers.:status"`,
				"has no column %q; it has %s", column, strings.Join(warcColumns, ", "))
		}
		withBody = withBody || name == "body"
	}
	stream, err := piece.Stream()
	if err != nil {
		return err
	}
	records := warc.NewReader(stream)
	var line []byte
	var previous string
	for number := 1; ; number++ {
		record, err := records.Next(withBody)
		if err == nil {
			line, err = record.AppendJSON(line[:0], withBody)
		}
		if err == nil && len(line) > plan.MaxRecordBytes {
			err = warc.DamageError(fmt.Sprintf("has a body whose JSON is above the limit of %d MiB", plan.MaxRecordBytes>>20))
		}
		if errors.Is(err, codec.ErrDamaged) {
			err = warc.DamageError("has " + err.Error() + ",")
		}
		damage, isDamage := errors.AsType[warc.DamageError](err)
		switch {
		case isDamage:
			return warcError(piece.Name, damage, warcPlace(piece, number, warcName(record), previous))
		case err == io.EOF: //nolint:errorlint // A wrapped io.EOF is a failure, such as a lost connection.
			return nil
		case err != nil:
			return err
		}
		previous = warcName(record)
		if err := emit(line); err != nil {
			return err
		}
	}
}

func warcName(record *warc.Record) string {
	return cmp.Or(record.Header.Get("WARC-Target-URI"), record.Header.Get("WARC-Record-ID"))
}

// warcPlace describes a record by its name or, if the damage hides that, by the name of the one before it.
func warcPlace(piece Piece, number int, name, previous string) string {
	place := fmt.Sprintf("record %d", number)
	if piece.Start > 0 {
		place += fmt.Sprintf(" after byte %d", piece.Start)
	}
	if name != "" {
		place += fmt.Sprintf(" (%.200q)", name)
	} else if previous != "" {
		place += fmt.Sprintf(" (the one after %.200q)", previous)
	}
	return place
}

func warcError(name string, damage warc.DamageError, place string) error {
	remedy := "fetch the file again, or leave it out with exclude"
	if strings.Contains(string(damage), "limit") {
		remedy = `set columns without "body", or give the mapper the file with format = "paths"`
	}
	return Errorf(name, remedy, "%s in %s", damage, place)
}
