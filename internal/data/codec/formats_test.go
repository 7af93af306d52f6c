package codec

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz/lzma"
	"golang.org/x/text/encoding/unicode"

	"sluice/internal/plan"
)

func packWith[W io.WriteCloser](t *testing.T, text string, newWriter func(io.Writer) (W, error)) []byte {
	t.Helper()
	var packed bytes.Buffer
	w, err := newWriter(&packed)
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.WriteString(w, text)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func packByTool(t *testing.T, text string, argv ...string) []byte {
	t.Helper()
	tool := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	tool.Stdin = strings.NewReader(text)
	packed, err := tool.Output()
	if err != nil {
		t.Fatal(argv, err)
	}
	return packed
}

func TestCompressedDataIsKnownAndReadUnderAnyName(t *testing.T) {
	const skippable = "\x50\x2a\x4d\x18\x03\x00\x00\x00abc"
	var r Reader
	for _, text := range []string{"a\n", sample(), strings.Repeat(sample(), 300)} {
		lz4Frame := packWith(t, text, func(w io.Writer) (*lz4.Writer, error) { return lz4.NewWriter(w), nil })
		for name, packed := range map[string][]byte{
			"gzip": pack(t, plan.Gzip, text), "bzip2": pack(t, plan.Bzip2, text), "zstd": pack(t, plan.Zstd, text),
			"xz": pack(t, plan.XZ, text), "zlib": pack(t, plan.Zlib, text), "Hadoop's snappy": pack(t, plan.Snappy, text),
			"hadoop.lz4": pack(t, plan.LZ4, text), "lz4": lz4Frame, "lzma": packWith(t, text, lzma.NewWriter),
			"snappy":                packWith(t, text, func(w io.Writer) (*s2.Writer, error) { return s2.NewWriter(w, s2.WriterSnappyCompat()), nil }),
			"zstd, skippable frame": slices.Concat([]byte(skippable), pack(t, plan.Zstd, text), []byte(skippable)),
			"lz4, skippable frame":  slices.Concat([]byte(skippable), lz4Frame),
			"xz, delta":             packByTool(t, text, "xz", "--delta=dist=2", "--lzma2=preset=1"),
			"xz, branches":          packByTool(t, text, "xz", "--x86", "--lzma2=preset=1"),
		} {
			found := Identify(name, packed, Expected{})
			if got, err := r.unpack(found.Codec, bytes.NewReader(packed)); got != text || err != nil {
				t.Errorf("%s of %d bytes: taken for %+v, gave %.20q, %v", name, len(text), found, got, err)
			}
		}
	}
}

func TestOnlyBlanksMayFollowAStream(t *testing.T) {
	streams := map[plan.Codec][]byte{
		plan.LZMA: packWith(t, sample(), lzma.NewWriter),
		plan.LZ4:  packWith(t, sample(), func(w io.Writer) (*lz4.Writer, error) { return lz4.NewWriter(w), nil }),
	}
	for _, codec := range checksummed() {
		streams[codec] = pack(t, codec, sample())
	}
	var r Reader
	for codec, packed := range streams {
		joined := slices.Concat(packed, []byte("\n"), packed, []byte("\r\n \t\x00"))
		if got, err := r.unpack(codec, bytes.NewReader(joined)); got != sample()+sample() || err != nil {
			t.Errorf("%s with blanks: %.20q, %v", codec, got, err)
		}
		for _, broken := range [][]byte{append(joined, 'x'), append(joined, "and a line of text\n"...), packed[:len(packed)-3]} {
			if _, err := r.unpack(codec, bytes.NewReader(broken)); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s ending in %q: %v", codec, broken[len(broken)-8:], err)
			}
		}
	}
}

// The bzip2 command reads the fixture, whose one block goes round the table of flips more than once.
func TestRandomisedBzip2Blocks(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	packed, err := os.ReadFile("testdata/randomised.bz2")
	if err != nil {
		t.Fatal(err)
	}
	var r Reader
	want := strings.Repeat("GET /index.html 200\n", 20_000)
	if got, err := r.unpack(plan.Bzip2, bytes.NewReader(packed)); got != want || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	for i := 10; i < len(packed); i += 1 + i/10 {
		corrupt := bytes.Clone(packed)
		corrupt[i] ^= 0x10
		if got, err := r.unpack(plan.Bzip2, bytes.NewReader(corrupt)); !errors.Is(err, ErrDamaged) && got != want {
			t.Errorf("with byte %d changed: %d bytes, %v", i, len(got), err)
		}
	}
}

func TestAWindowAboveTheBudgetFailsOnlyIfItIsUsed(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	newWriter := func(w io.Writer) (*zstd.Encoder, error) {
		return zstd.NewWriter(w, zstd.WithWindowSize(16<<20), zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedBetterCompression))
	}
	budget := NewBudget(0)
	budget.size = 2 << 20
	r := Reader{Memory: budget.Reserve(t.Context())}
	if got, err := r.unpack(plan.Zstd, bytes.NewReader(packWith(t, string(noise), newWriter))); got != string(noise) || err != nil {
		t.Errorf("no repeats: %d bytes, %v", len(got), err)
	}
	far := string(noise) + strings.Repeat("x", 4<<20) + string(noise)
	if _, err := r.unpack(plan.Zstd, bytes.NewReader(packWith(t, far, newWriter))); !errors.Is(err, ErrMemory) {
		t.Errorf("repeats 5 MiB apart: %v", err)
	}
}

func TestTextIsToldFromOtherBytes(t *testing.T) {
	log := strings.Repeat("2026-12-24 GET /index.html 200\n", 100)
	for _, text := range []string{
		"", "x^2 + y^2\n" + log, "x^", "hC is a unit\n", "BZh9 was here\n", "PAR1 is a gene\n" + log, "BMW\t5\n\x00\x00\x00" + log, "MZ\tMozambique\n",
		"\x00\x00\x00\x00" + log, strings.Repeat("\x00", 5000) + log, "ERROR 1\n\x00\x00\x00info\n", "caf\xe9 cr\xe8me\n\x00\x00\x00\x00" + log,
		strings.Repeat("1\x012\x013\x024\n", 100), strings.Repeat("\x1b[31mred\x1b[0m\a\b\n", 100), strings.Repeat("a line of C's\n\x00", 100),
		"GIF89a is a format\n", "]\x00\x00\x00\x00" + log,
	} {
		if got := Identify("a.gz", []byte(text), Expected{}); got != (Content{}) {
			t.Errorf("%.30q was taken for %+v", text, got)
		}
	}
	noise := make([]byte, 4000)
	for seed := range byte(200) {
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(noise)
		if got := Identify("a", noise, Expected{}); got == (Content{}) {
			t.Errorf("the random bytes of seed %d were taken for text", seed)
		}
	}
	for head, want := range map[string]string{
		"PAR1\x15\x04\x15\x10\x15\x14L\x15\x02": ".parquet", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x10": ".png",
		"7z\xbc\xaf\x27\x1c\x00\x04": ".7z", "%PDF-1.4\n1 0 obj\n": ".pdf", strings.Repeat("\x07\x00\x00\x00", 50): "binary",
	} {
		if got := Identify("a", []byte(head), Expected{}); !strings.Contains(got.Binary, want) {
			t.Errorf("%.30q was taken for %+v", head, got)
		}
	}
	for _, text := range []string{"a\n", log, "ошибка\nхорошо\n", "错误的请求\n一切正常\n"} {
		for name, order := range map[string]unicode.Endianness{"utf-16le": unicode.LittleEndian, "utf-16be": unicode.BigEndian} {
			wide, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(text))
			if got := Identify("a", wide, Expected{}); got.Encoding != name {
				t.Errorf("%.20q in %s was taken for %+v", text, name, got)
			}
			if got := Identify("a", wide, Expected{AnyBytes: true}); got != (Content{}) {
				t.Errorf("%.20q in the declared %s was taken for %+v", text, name, got)
			}
		}
	}
}
