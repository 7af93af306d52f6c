package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"sluice/internal/plan"
)

// checksummed are the codecs whose formats let a reader tell damage.
func checksummed() []plan.Codec {
	return []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zstd, plan.XZ, plan.Zlib}
}

func sample() string {
	var text strings.Builder
	for i := range 40 {
		fmt.Fprintln(&text, "line", i*i)
	}
	return text.String()
}

func pack(t *testing.T, codec plan.Codec, text string) []byte {
	t.Helper()
	var packed bytes.Buffer
	w, err := NewWriter(&packed, codec)
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.WriteString(w, text)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func (r *Reader) unpack(codec plan.Codec, packed io.Reader) (string, error) {
	r.Reset(packed, codec)
	text, err := io.ReadAll(r)
	return string(text), err
}

func TestEveryMemberIsRead(t *testing.T) {
	var r Reader
	for _, codec := range slices.Concat(checksummed(), checksummed()) {
		packed := slices.Concat(pack(t, codec, sample()), pack(t, codec, ""), pack(t, codec, "end"))
		if codec == plan.Gzip || codec == plan.XZ {
			packed = append(packed, make([]byte, 5000)...)
		}
		if got, err := r.unpack(codec, bytes.NewReader(packed)); got != sample()+"end" || err != nil {
			t.Errorf("%s: got %q, %v", codec, got, err)
		}
	}
}

func TestEveryTruncationAndReadErrorShows(t *testing.T) {
	var r Reader
	for _, codec := range checksummed() {
		first := pack(t, codec, "first\n")
		packed := slices.Concat(first, pack(t, codec, sample()))
		for n := range len(packed) + 1 {
			_, err := r.unpack(codec, bytes.NewReader(packed[:n]))
			if whole := n == 0 || n == len(first) || n == len(packed); whole == errors.Is(err, ErrDamaged) || errors.Is(err, io.EOF) {
				t.Errorf("%s cut at %d of %d+%d: %v", codec, n, len(first), len(packed)-len(first), err)
			}
			_, err = r.unpack(codec, io.MultiReader(bytes.NewReader(packed[:n]), iotest.ErrReader(syscall.EIO)))
			if !errors.Is(err, syscall.EIO) || errors.Is(err, ErrDamaged) {
				t.Errorf("%s failing at %d: %v", codec, n, err)
			}
		}
	}
}

func TestCorruptionNeverGivesOtherText(t *testing.T) {
	var r Reader
	for _, codec := range checksummed() {
		packed := pack(t, codec, sample())
		for i := range packed {
			corrupt := bytes.Clone(packed)
			corrupt[i] ^= 0x10
			if got, err := r.unpack(codec, bytes.NewReader(corrupt)); !errors.Is(err, ErrDamaged) && got != sample() {
				t.Errorf("%s with byte %d changed: %q, %v", codec, i, got, err)
			}
		}
		if _, err := r.unpack(codec, bytes.NewReader(append(packed, "and plain text"...))); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s followed by text: %v", codec, err)
		}
	}
}
