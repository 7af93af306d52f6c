package simd

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestMatchEqualsALoopAndThePlainPath(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		text, b := make([]byte, r.IntN(400)), byte(r.IntN(256))
		want := make([]uint64, (len(text)+Chunk-1)/Chunk)
		for i := range text {
			text[i] = []byte{b, b ^ 0x80, b + 1, 0}[r.IntN(4)]
			if text[i] == b {
				want[i/Chunk] |= 1 << (i % Chunk)
			}
		}
		if got := Match(slices.Repeat([]uint64{math.MaxUint64}, 8), text, b); !slices.Equal(got, want) {
			t.Fatalf("Match(%q, %q) = %x, want %x", text, b, got, want)
		}
		plain := make([]uint64, len(text)/Chunk)
		matchPlain(plain, text, b)
		if !slices.Equal(plain, want[:len(plain)]) {
			t.Fatalf("matchPlain(%q, %q) = %x, want %x", text, b, plain, want)
		}
	}
}

func TestStringStopsEqualALoopAndThePlainPath(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 500 {
		text, want := make([]byte, 3*Chunk), make([]uint64, 3)
		for i := range text {
			text[i] = byte(r.IntN(256))
			if text[i] == '"' || text[i] == '\\' || text[i] < ' ' {
				want[i/Chunk] |= 1 << (i % Chunk)
			}
		}
		for _, match := range []func([]uint64, []byte){MatchStringStops, stopsPlain} {
			got := make([]uint64, len(want))
			if match(got, text); !slices.Equal(got, want) {
				t.Fatalf("%q gives %x, want %x", text, got, want)
			}
		}
	}
}

func TestNoByteAboveASCIIIsMissed(t *testing.T) {
	for size := range 40 {
		text := make([]byte, size, 40)
		if IsShortASCII(text) != (size <= 32) {
			t.Errorf("%d zeros give %t", size, size > 32)
		}
		for at := range text {
			if text[at] = 0x80; IsShortASCII(text) {
				t.Errorf("missed byte %d of %d", at, size)
			}
			text[at] = 0
		}
	}
}

func TestNumbersConvertAsStrconvDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	numbers := []int64{math.MinInt64, math.MaxInt64, 99_999_999, -99_999_999, 100_000_000, -100_000_000}
	for n := range int64(20_000) {
		numbers = append(numbers, n-10_000, n*10_001, r.Int64()>>r.IntN(64))
	}
	for _, n := range numbers {
		if got := AppendInt(make([]byte, 1, 1+r.IntN(16)), n); string(got[1:]) != strconv.FormatInt(n, 10) {
			t.Fatalf("AppendInt(%d) = %q", n, got[1:])
		}
		short := uint64(n) % 100_000_000
		values := binary.LittleEndian.Uint64(fmt.Appendf(nil, "%08d", short)) ^ Zeros
		if got := ParseDigits(values); got != short || NonDigits(values) != 0 {
			t.Fatalf("%d is parsed as %d, with the non-digits %x", short, got, NonDigits(values))
		}
	}
	for b := range uint64(256) {
		if got, isDigit := NonDigits(b^'0'), '0' <= b && b <= '9'; (got == 0) != isDigit || got > 0x80 {
			t.Errorf("NonDigits of %q is %x", rune(b), got)
		}
	}
}
