package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"

	"sluice/internal/plan"
)

// HeadBytes is how much of a file's start Identify looks at.
const HeadBytes = 2 << 10

const (
	gzipMagic         = "\x1f\x8b"
	snappyStreamMagic = "\xff\x06\x00\x00sNaPpY"
	usualLZMASettings = 0x5d
	s2StreamMagic     = "\xff\x06\x00\x00S2sTwO"
)

// Content says what kind of data a file holds. The zero value means text.
type Content struct {
	// Codec is set for compressed data and for archives.
	Codec plan.Codec
	// Binary describes any other data that is not text, such as "a .png file (image/png)".
	Binary string
	// Encoding is set for UTF-16 that lacks a byte-order mark.
	Encoding string
}

// Expected holds the job settings that let Identify accept unusual bytes as text.
type Expected struct {
	// AnyBytes is set for an encoding, such as UTF-16, that is not a superset of ASCII.
	AnyBytes bool
	// Separators holds the job's own delimiters.
	Separators string
}

// Identify detects a file's type from head, which is the whole file or at least HeadBytes of it. The name only breaks ties.
// Some magic numbers are ordinary words ("BM", "PAR1", "x^"), so the mimetype library is asked only if head does not look
// like text.
func Identify(name string, head []byte, expected Expected) Content {
	head = head[:min(len(head), HeadBytes)]
	if codec := codecByHeader(name, head); codec != "" {
		return Content{Codec: codec}
	}
	if hasWideBOM(head) || !hasControls(head) && !bytes.HasPrefix(head, []byte("%PDF-")) {
		return Content{}
	}
	found := mimetype.Detect(head)
	if codec := codecOfType(found); codec != "" {
		return Content{Codec: codec}
	}
	isKnown := !found.Is("application/octet-stream") && !isTextType(found)
	counts := countBytes(head, expected.Separators)
	isAsNamed := found.Extension() != "" && strings.EqualFold(path.Ext(name), found.Extension())
	switch encoding := detectUTF16(head); {
	case expected.AnyBytes && (!isKnown || encoding != ""):
		return Content{}
	case encoding != "" && !isAsNamed && !strings.Contains(expected.Separators, "\x00"):
		return Content{Encoding: encoding}
	case isAsNamed && found.Is("application/x-bzip2") && !counts.isText(head):
		return Content{Codec: plan.Bzip2}
	case isKnown && (counts.rare > 0 || counts.zeroRuns > 2 || isAsNamed || found.Is("application/pdf")):
		return Content{Binary: strings.Join(strings.Fields("a "+found.Extension()+" file ("+found.String()+")"), " ")}
	case counts.isText(head):
		return Content{}
	case Of(name, All()) != "": // The decoder will report what is wrong with the file.
		return Content{Codec: Of(name, All())}
	default:
		return Content{Binary: "binary data"}
	}
}

func codecOfType(found *mimetype.MIME) plan.Codec {
	return map[string]plan.Codec{
		".gz": plan.Gzip, ".xz": plan.XZ, ".zst": plan.Zstd, ".lz4": plan.LZ4, ".zip": plan.Zip, ".tar": plan.Tar,
	}[found.Extension()]
}

func isTextType(found *mimetype.MIME) bool {
	for ; found != nil; found = found.Parent() {
		if found.Is("text/plain") {
			return true
		}
	}
	return false
}

// codecByHeader detects the codecs that the mimetype library lacks or would mistake for text, and gzip, for speed.
func codecByHeader(name string, head []byte) plan.Codec {
	startsWith := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case isTruncatedMagic(name, head):
		return Of(name, All())
	case startsWith(gzipMagic):
		return plan.Gzip
	case startsWith("BZh") && len(head) >= 10 && (string(head[4:10]) == "1AY&SY" || string(head[4:10]) == "\x17rE8P\x90"):
		return plan.Bzip2
	case startsWith(snappyStreamMagic), startsWith(s2StreamMagic):
		return plan.Snappy
	case isZlib(head):
		return plan.Zlib
	case isLZMA(head):
		return plan.LZMA
	default:
		return hadoopBlocks(name, head)
	}
}

// isTruncatedMagic reports whether a file with a compression suffix ends within its first few bytes.
func isTruncatedMagic(name string, head []byte) bool {
	const longest = 10
	if len(head) == 0 || len(head) >= longest {
		return false
	}
	magic := map[plan.Codec]string{plan.Gzip: gzipMagic, plan.Bzip2: "BZh", plan.Zstd: zstdMagic, plan.XZ: "\xfd7zXZ\x00"}[Of(name, All())]
	shared := min(len(magic), len(head))
	return shared > 0 && magic[:shared] == string(head[:shared])
}

// isZlib tries to decompress head, because one random pair of bytes in 500 is a valid zlib header.
func isZlib(head []byte) bool {
	const deflateMask, deflateMethod, shortest = 0x8f, 0x08, 8
	if len(head) < shortest || head[0]&deflateMask != deflateMethod || binary.BigEndian.Uint16(head)%31 != 0 {
		return false
	}
	decoder, err := zlib.NewReader(bytes.NewReader(head))
	if err == nil {
		_, err = io.Copy(io.Discard, decoder)
	}
	isStored := binary.LittleEndian.Uint16(head[3:]) == ^binary.LittleEndian.Uint16(head[5:])
	return err == nil || errors.Is(err, io.ErrUnexpectedEOF) && (isStored || !countBytes(head, "").isText(head))
}

// isLZMA checks that each header field is plausible, as LZMA has no magic number: the usual settings byte, a window of 2^n
// or 3*2^n bytes, a size that is unknown or below 1 TiB, and a zero as the first data byte.
func isLZMA(head []byte) bool {
	const shortest = 14
	if len(head) < shortest || head[0] != usualLZMASettings || head[13] != 0 {
		return false
	}
	window, size := binary.LittleEndian.Uint32(head[1:]), int64(binary.LittleEndian.Uint64(head[5:]))
	return window >= 4<<10 && window>>bits.TrailingZeros32(window) <= 3 && size >= -1 && size < 1<<40
}

// hadoopBlocks detects Hadoop's block framing (see snappy.go) by the two lengths that it starts with. Snappy is
// confirmed by its chunk, which repeats the uncompressed length. LZ4 has no such field, so the file's suffix must name
// it.
func hadoopBlocks(name string, head []byte) plan.Codec {
	named := Of(name, []plan.Codec{plan.Snappy, plan.LZ4})
	if string(head) == "\x00\x00\x00\x00" {
		return named
	}
	if len(head) <= 8 {
		return ""
	}
	plain, stored := int64(binary.BigEndian.Uint32(head)), int64(binary.BigEndian.Uint32(head[4:]))
	if plain == 0 || plain > maxChunkBytes || stored == 0 || stored > 2*plain+16 {
		return ""
	}
	if size, err := s2.DecodedLen(head[8:]); named == "" && err == nil && int64(size) == plain {
		return plan.Snappy
	}
	return named
}

func hasWideBOM(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) || bytes.HasPrefix(head, []byte("\x00\x00\xfe\xff"))
}

// Sets of control characters, as bit masks. The usual ones occur in any text. The occasional ones occur in some: Hive's
// separators, bell, backspace, vertical tab, shift in and out, DOS's end of file, and ASCII's separators.
const (
	usualControls      = 1<<'\t' | 1<<'\n' | 1<<'\f' | 1<<'\r' | 1<<0x1b
	occasionalControls = 0b1110 | 1<<'\a' | 1<<'\b' | 1<<'\v' | 0b11<<0x0e | 1<<0x1a | 0b1111<<0x1c
)

// hasControls reports whether head has an unusual control character. It runs for every file, so it tests eight bytes at a
// time.
func hasControls(head []byte) bool {
	const eachByte = 0x0101010101010101
	for ; len(head) > 0; head = head[min(8, len(head)):] {
		if len(head) >= 8 {
			word := binary.LittleEndian.Uint64(head)
			if (word-' '*eachByte)&^word&(0x80*eachByte) == 0 {
				continue
			}
		}
		for _, b := range head[:min(8, len(head))] {
			if b < ' ' && uint32(usualControls)>>b&1 == 0 {
				return true
			}
		}
	}
	return false
}

// byteCounts counts the bytes that suggest binary data. A run of NULs counts once, because logs can have long runs.
type byteCounts struct{ nonZero, rare, zeroRuns int }

func countBytes(head []byte, separators string) (counts byteCounts) {
	for i, b := range head {
		switch {
		case b >= ' ', uint32(usualControls|occasionalControls)>>b&1 == 1, strings.IndexByte(separators, b) >= 0:
			counts.nonZero++
		case b != 0:
			counts.nonZero++
			counts.rare++
		case i == 0 || head[i-1] != 0:
			counts.zeroRuns++
		}
	}
	return counts
}

// isText tolerates a few stray control characters. Random data has one in 20 bytes and is not UTF-8; binary tables of small
// numbers may be valid UTF-8, but have far more.
func (c byteCounts) isText(head []byte) bool {
	const alwaysAllowed = 3
	strays, bytesPerStray := c.rare+c.zeroRuns, 50
	if utf8.Valid(head[:max(0, len(head)-utf8.UTFMax)]) || c.rare == 0 {
		bytesPerStray = 5
	}
	return strays <= alwaysAllowed || strays*bytesPerStray <= c.nonZero
}

// detectUTF16 names the encoding of UTF-16 that has no byte-order mark, or returns "". In UTF-16, an ASCII character
// has one NUL byte. The text counts as UTF-16 if most characters are like that or, for non-Latin scripts, if every
// newline is and the text is not valid UTF-8.
func detectUTF16(head []byte) string {
	for low, encoding := range []string{"utf-16le", "utf-16be"} {
		var ascii, newlines, otherZeros int
		for i := 0; i+1 < len(head); i += 2 {
			switch lo, hi := head[i+low], head[i+1-low]; {
			case hi == 0 && lo == '\n':
				newlines++
			case hi == 0 && (lo >= ' ' || lo == '\t' || lo == '\r'):
				ascii++
			case lo == 0 && hi < utf8.RuneSelf && hi != 'N' && hi != '0': // U+4E00 and U+3000 are common in CJK text, and look like "N" and "0" in the other byte order, so they are not counted.
				otherZeros++
			}
		}
		isMostlyASCII := ascii+newlines >= 2 && 4*(ascii+newlines) > len(head)
		isOtherScript := newlines > 0 && 2*newlines >= bytes.Count(head, []byte{'\n'}) && otherZeros == 0 &&
			(!utf8.Valid(head) || countBytes(head, "").rare > 0)
		if isMostlyASCII || isOtherScript {
			return encoding
		}
	}
	return ""
}
