package sortkey

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sluice/internal/plan"
)

func TestGeneralNumbersRoundAsOnX86(t *testing.T) {
	rising := [][]string{
		{"", "x", "-", ".", "e5", "in"},
		{"nan", "+NaN", "nano"},
		{"-nan"},
		{"-inf", "-1e4933", "-1e99999999999999999999"},
		{"-1e4932"},
		{"0", "-0", "1e-4952", "-1e-99999", "0x", "0x.p1", "0e99999", "0x1p-16446"},
		{"0x1p-16445", "2e-4951", "4e-4951"},
		{"0x1p-16444", "7e-4951"},
		{"1e-400"},
		{"0.1", "0.1000000000000000000000001", "1e-1", " +.10"},
		{"1", "1e", "1e+", "0x1", "0x.8p1", "0." + strings.Repeat("9", 500)},
		{"1.0000000000000000001"},
		{"18446744073709551615"},
		{"18446744073709551616", "18446744073709551617", "0x1p64"},
		{"18446744073709551618", "18446744073709551617." + strings.Repeat("0", 200) + "1"},
		{"1.1e4932"},
		{"inf", "1.2e4932", "0x1p16384", "Infinity"},
	}
	previous := ""
	for _, tied := range rising {
		first := string(appendGeneral(nil, []byte(tied[0])))
		if first <= previous {
			t.Errorf("%q does not sort after the group before it", tied[0])
		}
		for _, text := range tied {
			if string(appendGeneral(nil, []byte(text))) != first {
				t.Errorf("%.40q does not tie with %q", text, tied[0])
			}
		}
		previous = first
	}
}

func TestSortKeysAreCompact(t *testing.T) {
	keys, err := Parse("-k1,1 -k2,2n")
	if err != nil {
		t.Fatal(err)
	}
	o := NewEncoder(plan.Order{Keys: keys})
	if key := o.Append(nil, nil, []byte("user-0001234\t1790001234\t/a")); len(key) > 19 {
		t.Errorf("the key %q takes %d bytes", key, len(key))
	}
}

// Only a text with spare capacity takes the path of packInteger.
func TestANumberIsEncodedTheSameWhateverFollowsIt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		alphabet := []string{"0123456789", "0001", "0123456789999.- /:\xb1"}[r.IntN(3)]
		memory := make([]byte, 40)
		for i := range memory {
			memory[i] = alphabet[r.IntN(len(alphabet))]
		}
		text := memory[:r.IntN(19)]
		if got, want := appendDecimal([]byte("k"), text), appendDecimal([]byte("k"), slices.Clip(text)); !bytes.Equal(got, want) {
			t.Fatalf("%q, at the start of %q, is encoded as %x and not %x", text, memory, got, want)
		}
		if pairs, isInteger := packInteger(text); isInteger {
			want := appendDigits(nil, text, nil)
			if want[len(want)-1]++; !bytes.HasPrefix(binary.LittleEndian.AppendUint64(nil, pairs), want) {
				t.Fatalf("%q is packed as %x, want %x", text, pairs, want)
			}
		}
	}
}

func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"-012.50", "1e4932", "0x1.8p-16445", "123456789012345678901234.5e-7", "0x", "nan"} {
		f.Add(seed, "1")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, encode := range []func(dst, text []byte) []byte{appendDecimal, appendGeneral, appendEscaped} {
			x, y := string(encode(nil, []byte(a))), string(encode(nil, []byte(b)))
			if x[0] == missingRange || x != y && strings.HasPrefix(x, y) {
				t.Errorf("%q and %q are encoded as %x and %x", a, b, x, y)
			}
		}
	})
}
