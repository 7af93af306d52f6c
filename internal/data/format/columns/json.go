package columns

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"sluice/internal/data/simd"
)

// This file scans JSON (RFC 8259) without building values. It also accepts NaN, Infinity and -Infinity, which Python
// writes. Each function takes the position of what it scans, and returns the position after it. For speed, a failure
// is a negative result and not an error: tooDeep, or else the bitwise complement of an unexpected byte's position.

// MaxNesting is the deepest nesting of lists and objects that is read.
const MaxNesting = 1000

const tooDeep = math.MinInt

// ones and tops have the lowest and the highest bit set in each byte of a word.
const ones, tops = 0x0101010101010101, 0x8080808080808080

// A SyntaxError says what is wrong with a JSON text. Problem is phrased to follow a subject such as "the line".
type SyntaxError struct{ Problem string }

func (e *SyntaxError) Error() string { return e.Problem }

// CheckJSON returns a *SyntaxError unless text is exactly one JSON value.
func CheckJSON(text []byte) error { return checkEnd(text, skipValue(text, skipSpace(text, 0), 0)) }

// checkEnd turns the result of scanning all of text into an error, or nil.
func checkEnd(text []byte, end int) error {
	if end >= 0 {
		end = skipSpace(text, end)
		if end == len(text) {
			return nil
		}
		end = ^end
	}
	switch {
	case end == tooDeep:
		return &SyntaxError{fmt.Sprintf("is nested deeper than the limit of %d levels", MaxNesting)}
	case ^end >= len(text):
		return &SyntaxError{"is not valid JSON: it ends too early"}
	default:
		return &SyntaxError{fmt.Sprintf("is not valid JSON: unexpected %.12q at byte %d", text[^end:], ^end+1)}
	}
}

func skipSpace(text []byte, at int) int {
	for at < len(text) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\t' || text[at] == '\r' || text[at] == '\n') {
		at++
	}
	return at
}

// skipValue scans a value that lies inside depth lists and objects.
func skipValue(text []byte, at, depth int) int {
	if at >= len(text) {
		return ^at
	}
	switch text[at] {
	case '"':
		end, _ := scanString(text, at)
		return end
	case '{', '[':
		return skipContainer(text, at, depth+1)
	case 't':
		return skipWord(text, at, "true")
	case 'f':
		return skipWord(text, at, "false")
	case 'n':
		return skipWord(text, at, "null")
	case 'N':
		return skipWord(text, at, "NaN")
	default:
		return skipNumber(text, at)
	}
}

func skipContainer(text []byte, at, depth int) int {
	if depth > MaxNesting {
		return tooDeep
	}
	closer := text[at] + 2 // In ASCII, } is two after { and ] is two after [.
	at = skipSpace(text, at+1)
	if at < len(text) && text[at] == closer {
		return at + 1
	}
	for closed := false; !closed && at >= 0; {
		if closer == '}' {
			_, _, at = scanKey(text, at)
		}
		if at >= 0 {
			at = skipValue(text, at, depth)
		}
		if at >= 0 {
			at, closed = scanSeparator(text, at, closer)
		}
	}
	return at
}

// scanKey scans a key and its colon. If it succeeds, text has at least one byte at valueAt.
func scanKey(text []byte, at int) (keyEnd int, hasEscapes bool, valueAt int) {
	if at >= len(text) || text[at] != '"' {
		return 0, false, ^at
	}
	keyEnd, hasEscapes = scanString(text, at)
	if keyEnd < 0 {
		return 0, false, keyEnd
	}
	at = skipSpace(text, keyEnd)
	if at == len(text) || text[at] != ':' {
		return 0, false, ^at
	}
	at = skipSpace(text, at+1)
	if at == len(text) {
		return 0, false, ^at
	}
	return keyEnd, hasEscapes, at
}

// scanSeparator scans the comma or the closing bracket that follows an element.
func scanSeparator(text []byte, at int, closer byte) (next int, closed bool) {
	at = skipSpace(text, at)
	switch {
	case at < len(text) && text[at] == ',':
		return skipSpace(text, at+1), false
	case at < len(text) && text[at] == closer:
		return at + 1, true
	default:
		return ^at, false
	}
}

func skipWord(text []byte, at int, word string) int {
	if len(text)-at < len(word) || string(text[at:at+len(word)]) != word {
		return ^at
	}
	return at + len(word)
}

func skipNumber(text []byte, at int) int {
	if text[at] == '-' {
		at++
	}
	switch {
	case at < len(text) && text[at] == '0':
		at++
	case at < len(text) && text[at] == 'I':
		return skipWord(text, at, "Infinity")
	default:
		at = skipDigits(text, at)
	}
	if uint(at) < uint(len(text)) && text[at] == '.' {
		at = skipDigits(text, at+1)
	}
	if uint(at) < uint(len(text)) && text[at]|0x20 == 'e' {
		at++
		if at < len(text) && (text[at] == '+' || text[at] == '-') {
			at++
		}
		at = skipDigits(text, at)
	}
	return at
}

// skipDigits scans one digit or more.
func skipDigits(text []byte, start int) int {
	at := start
	if at < len(text) && at+8 <= cap(text) { // Most numbers end in the first word, at a length that a loop would mispredict.
		at = min(at+bits.TrailingZeros64(simd.NonDigits(binary.LittleEndian.Uint64(text[at:at+8])^simd.Zeros))/8, len(text))
	}
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return ^at
	}
	return at
}

// scanString looks for a quote, a backslash or a control character, eight bytes at a time. Subtracting n from each
// byte of a 64-bit word sets the top bit of the first byte that was below n, which finds control characters. To find a
// given byte, XOR turns it into 0, and the same test is made with n = 1.
func scanString(text []byte, at int) (end int, hasEscapes bool) {
	for at++; at < len(text); {
		if at+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[at:])
			quotes, backslashes := word^'"'*ones, word^'\\'*ones
			special := ((quotes - ones) | (backslashes - ones) | (word - ' '*ones)) &^ word & tops
			if special == 0 {
				at += 8
				continue
			}
			at += bits.TrailingZeros64(special) / 8
		}
		switch b := text[at]; {
		case b == '"':
			return at + 1, hasEscapes
		case b < ' ':
			return ^at, false
		case b != '\\':
			at++
		case at+1 < len(text) && unescaped[text[at+1]] != 0:
			at, hasEscapes = at+2, true
		case hexEscape(text[at:]) >= 0:
			at, hasEscapes = at+6, true
		default:
			return ^at, false
		}
	}
	return ^at, false
}

// unescaped holds the byte that each one-letter escape stands for.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hexEscape returns the value of the \uXXXX at the start of text, or -1.
func hexEscape(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	var value rune
	for _, b := range text[2:6] {
		switch letter := lower(b) - 'a'; {
		case b-'0' <= 9:
			value = value<<4 | rune(b-'0')
		case letter < 6:
			value = value<<4 | rune(letter+10)
		default:
			return -1
		}
	}
	return value
}

// AppendUnquoted appends the value of a valid JSON string. Half of a surrogate pair becomes U+FFFD.
func AppendUnquoted(dst, quoted []byte) []byte {
	for rest := quoted[1 : len(quoted)-1]; ; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			return append(dst, rest...)
		}
		dst, rest = append(dst, rest[:at]...), rest[at:]
		if rest[1] != 'u' {
			dst, rest = append(dst, unescaped[rest[1]]), rest[2:]
			continue
		}
		r := hexEscape(rest)
		rest = rest[6:]
		if pair := utf16.DecodeRune(r, hexEscape(rest)); pair != utf8.RuneError {
			r, rest = pair, rest[6:]
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// shortEscapes is the inverse of unescaped, for the bytes that must be escaped.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendJSONString appends text as a JSON string, escaping only what JSON requires. Bytes that are not UTF-8 are unchanged.
func AppendJSONString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i, b := range text {
		switch {
		case shortEscapes[b] != 0:
			dst, start = append(append(dst, text[start:i]...), '\\', shortEscapes[b]), i+1
		case b < ' ':
			dst, start = append(append(dst, text[start:i]...), '\\', 'u', '0', '0', hex[b>>4], hex[b&15]), i+1
		}
	}
	return append(append(dst, text[start:]...), '"')
}

// AppendCompact appends valid JSON without white space and with its strings as AppendJSONString writes them, so that equal
// values are equal text whichever program wrote them.
func AppendCompact(dst, value []byte) []byte {
	var scratch [128]byte
	dst, _ = appendCompact(dst, value, scratch[:0])
	return dst
}

// appendCompact also returns scratch, which may have grown.
func appendCompact(dst, value, scratch []byte) (_, _ []byte) {
	for at := 0; at < len(value); at = skipSpace(value, at) {
		if value[at] != '"' {
			if value[at] > ' ' {
				dst = append(dst, value[at])
			}
			at++
			continue
		}
		end, hasEscapes := scanString(value, at)
		if hasEscapes {
			scratch = AppendUnquoted(scratch[:0], value[at:end])
			dst = AppendJSONString(dst, scratch)
		} else {
			dst = append(dst, value[at:end]...)
		}
		at = end
	}
	return dst, scratch
}
