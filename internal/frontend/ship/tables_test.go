package ship

import (
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/internal/bundle/bundletest"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// However a table was saved, alone or in an archive, it is shipped as the clean one.
func TestTablesAreShippedClean(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5 {
		var clean strings.Builder
		for range 2 + random.IntN(3000) {
			clean.WriteString(strings.Repeat("é\tx", 1+random.IntN(4)) + "\n")
		}
		crlf := strings.ReplaceAll(clean.String(), "\n", "\r\n")
		cr := strings.ReplaceAll(clean.String(), "\n", "\r")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		must(t, err)
		wider, err := utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewEncoder().String(crlf)
		must(t, err)
		saved := tree{
			"wider.txt": wider, "crlf.txt": crlf, "cr.csv": cr, "cr-then-lf.tsv": cr[:len(cr)-1] + "\n", "wide.TXT": wide,
			"joined.csv": byteOrderMark + strings.ReplaceAll(crlf, "\né", "\n"+byteOrderMark+"é"),
		}
		saved["all.zip"] = zipOf(t, saved)
		spec := Spec{Folder: bundletest.WriteTree(t, saved), Files: []Entry{{Path: "*.{txt,TXT,csv,tsv}", Glob: true}}, Archives: []Entry{{Path: "all.zip"}}, CleanTables: true}
		shipped := bundletest.ReadTree(t, unpacked(t, spec))
		delete(saved, "all.zip")
		for name := range saved {
			if shipped[name] != clean.String() || shipped["all.zip/"+name] != clean.String() {
				t.Fatalf("%s was shipped as %.60q", name, shipped[name])
			}
		}
	}
}

func TestOtherFilesAreShippedAsTheyAre(t *testing.T) {
	saved := tree{"model.bin": "a\r\nb\r\n", "weights.txt": "\x00\x01\r\n", "half.txt": "\xff\xfe\x00\xd8\r\x00\n\x00", "lone.txt": "a\n\rb\n"}
	shipped := bundletest.ReadTree(t, unpacked(t, Spec{Folder: bundletest.WriteTree(t, saved), Files: []Entry{{Path: "."}}, CleanTables: true}))
	for name, content := range saved {
		if shipped[name] != content {
			t.Errorf("%s was shipped as %q", name, shipped[name])
		}
	}
}
