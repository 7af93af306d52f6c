package input

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/transform"
)

func TestATextIsRemovedWhereverReadsDivideIt(t *testing.T) {
	const unwanted = "/tmp/copies"
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{unwanted, "/tmp/cop", "/", "ies", "\n", strings.Repeat("x", 4090)}
	for range 300 {
		var text string
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			got, err := io.ReadAll(transform.NewReader(r, textRemover{text: []byte(unwanted)}))
			if err != nil || string(got) != strings.ReplaceAll(text, unwanted, "") {
				t.Fatalf("%q became %q, %v", text, got, err)
			}
		}
	}
}
