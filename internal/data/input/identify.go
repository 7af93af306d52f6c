package input

import (
	"encoding/binary"
	"slices"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// IdentifyFile gives a text that is equal for two files only if they are read alike under one
// format. It is empty if that cannot be told. It need not be UTF-8.
func IdentifyFile(file plan.File) string {
	return IdentifyPiece(plan.Piece{File: file, End: file.Size})
}

// IdentifyPiece gives a text that is equal for two pieces only if a mapper gets the same bytes of
// them under one format. It is empty if that cannot be told. It need not be UTF-8.
func IdentifyPiece(piece plan.Piece) string {
	file := piece.File
	if file.Pin == "" && file.Content == "" && file.Hash == "" {
		return ""
	}
	id := make(identity, 0, 256).nameKind(file.Location).text(string(file.Reading.Packing)).flag(piece.CREnded)
	id = id.flag(file.Reading.Unquoted).flag(piece.Hashes != nil)
	if piece.Hashes != nil { // Whatever else the file holds does not matter.
		for _, r := range [...]plan.HashedRange{piece.Hashes.Own, piece.Hashes.Preamble} {
			id = id.number(r.Start).number(r.End).text(r.Hash)
		}
		return string(id)
	}
	id = id.version(file).number(piece.Start).number(piece.End).flag(piece.Exact != nil).flag(file.Reading.Members != nil)
	if piece.Exact != nil {
		id = id.number(piece.Exact.Start).number(piece.Exact.End)
	}
	if members := file.Reading.Members; members != nil {
		id = id.text(string(members.Name)).numbers(members.First).numbers(members.Last)
	}
	return string(id)
}

// An identity is a series of fields, encoded so that no two different series are equal.
type identity []byte

func (id identity) number(n int64) identity { return binary.AppendVarint(id, n) }

func (id identity) text(s string) identity { return append(id.number(int64(len(s))), s...) }

func (id identity) flag(set bool) identity {
	if set {
		return append(id, 1)
	}
	return append(id, 0)
}

func (id identity) numbers(all []int) identity {
	id = id.number(int64(len(all)))
	for _, n := range all {
		id = id.number(int64(n))
	}
	return id
}

// version adds which bytes a file has: by their content where that is known, and else by its
// location and pin. An ETag or an HDFS inode stands for content only at its own location.
func (id identity) version(file plan.File) identity {
	id = id.text(file.Hash).text(file.Content).number(file.Size).flag(file.Reading.Cutoff != nil)
	if file.Hash == "" && file.Content == "" {
		id = id.text(file.Location).text(file.Pin)
	}
	if cutoff := file.Reading.Cutoff; cutoff != nil {
		id = id.number(cutoff.Stored).number(cutoff.Text)
	}
	return id
}

var allCodecs = codec.All()

// nameKind adds what in a file's name decides how it is read: its compression, and whether it is a
// table. So app.log, app.log.1 and app.log-20260101 are alike.
func (id identity) nameKind(location string) identity {
	suffix := typeSuffix(location)
	if !slices.Contains(tableSuffixes, suffix) {
		suffix = ""
	}
	isPart := strings.HasPrefix(storage.Name(location), "part-")
	return id.text(string(codec.Of(location, allCodecs))).text(suffix).flag(isPart)
}
