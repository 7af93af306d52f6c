package conf

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const formText = `input = 'in'  # Keep me.
mapper = "cat"
[params]
bare = 3 # And me.
list = { default = [
  "a", # one
  "b]",
], description = "x = 1, }" }
long.default = """two
lines"""
[params.table]
default = 0.10
`

func formOf(t *testing.T, text string) *Form {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	form, err := LoadForm(path)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return form
}

func TestAFilledFormHasTheValuesAndNothingElseChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, `'`, `"""`, `\`, "\n", "#", "}", "]", ",", " = ", "mapper", "é", "1", "0", ".", "e", "-", "\x01", "\x7f"}
	value := func() string {
		text := "1"
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))] + "0"
		}
		return text
	}
	form := formOf(t, formText)
	for range 200 {
		input, values := value(), map[string]string{"bare": value(), "list": JoinList([]string{value(), value()}), "long": value(), "table": value()}
		text, err := form.Fill(input, values)
		if err != nil {
			t.Fatal(err)
		}
		filled := formOf(t, text)
		if got, _ := filled.Input(); got != input || len(filled.Strings) != 2 || len(filled.Params) != 4 || filled.Params[1].Description != "x = 1, }" ||
			!strings.Contains(text, "  # Keep me.\nmapper = \"cat\"\n") || !strings.Contains(text, " # And me.\n") {
			t.Fatalf("filling in %q and %q gave:\n%s", input, values, text)
		}
		for _, param := range filled.Params {
			if param.Value != values[param.Name] {
				t.Fatalf("%s is %q, not %q, in:\n%s", param.Name, param.Value, values[param.Name], text)
			}
		}
	}
}
