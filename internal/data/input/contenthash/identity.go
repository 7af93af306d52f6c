package contenthash

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/codec"
	"sluice/internal/data/format"
	"sluice/internal/data/input/filename"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// IdentifyFile is IdentifyPiece for a whole file.
func IdentifyFile(file plan.File) string {
	return IdentifyPiece(plan.Piece{File: file, End: file.Size})
}

// IdentifyPiece returns a piece's part of a cache key: two pieces with equal results give a mapper the same bytes under the
// same format settings. The result is binary, and is empty if the piece's content cannot be identified.
func IdentifyPiece(piece plan.Piece) string {
	file := piece.File
	if file.Pin == "" && file.Content == "" && file.Hash == "" {
		return ""
	}
	id := make(identity, 0, 256).nameKind(file).text(string(file.Reading.Packing)).flag(piece.CREnded)
	id = id.flag(file.Reading.Unquoted).flag(file.Reading.Published).flag(piece.Hashes != nil)
	if piece.Hashes != nil { // The piece has hashes of its own, so a change elsewhere in the file does not affect its identity.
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

// An identity is an unambiguous encoding of a series of fields.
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

// version adds the file's content hash if it has one, and otherwise its location and Pin, because an ETag or an HDFS
// inode identifies content only together with its location.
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

// nameKind adds the parts of a file's name that affect how it is read: its compression suffix, whether it has a suffix
// such as .csv, and the key=value folders that a Decoder may add as columns. The rest of the name is left out, so a
// log that is rotated from app.log to app.log.1 keeps its identity.
func (id identity) nameKind(file plan.File) identity {
	location := file.Location
	suffix, named := filename.TypeSuffix(location), format.Of(location, plan.Format{})
	if !slices.Contains(filename.TableSuffixes, suffix) {
		suffix = string(named.Kind)
	}
	if named.Decoder != nil || file.Reading.Format != "" || filename.IsArchive(location) {
		for folder := range strings.SplitSeq(storage.Parent(location), "/") {
			if strings.Contains(folder, "=") {
				suffix += "/" + folder
			}
		}
	}
	isPart := strings.HasPrefix(storage.Name(location), "part-")
	return id.text(string(codec.Of(location, allCodecs))).text(suffix).flag(isPart)
}

// Version is a short hash of a file's content, or of its location and pin.
func Version(file plan.File) uint64 {
	var buffer [256]byte
	return xxh3.Hash(identity(buffer[:0]).version(file))
}
