package columns

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPickedFields(t *testing.T) {
	for _, c := range []struct{ paths, object, want string }{
		{"b a", `{"a": 1.50, "b": "x", "c": [1]}`, "x\t1.50"},
		{"a a b", ` {"a":true,"b":null} `, "true\ttrue\t"},
		{"a b", `{}`, "\t"},
		{"a", `{"a": "\t\n\r\\ \"\/ \u00e9\ud83d\ude00 \ud83d!"}`, `\t\n\r\\ "/ é😀 ` + "\ufffd!"},
		{"a", `{"a": [1, {"k": "\u00e9 \n\u0001"} , null]}`, `[1,{"k":"é \\n\\u0001"},null]`},
		{"u.id u u.id.x", `{"id": 0, "u": {"id": 7}}`, "7\t{\"id\":7}\t"},
		{"a.b.c", `{"a.b": {"c": 1}}`, "1"},
		{"a.b.c", `{"a": {"b.c": 2}}`, "2"},
		{"a.b", `{"a": [{"b": 1}]}`, ""},
		{"u.id", `{"u": {"id": 1}, "u": {}}`, ""},
		{"a", `{"a": 1, "a": 2}`, "2"},
		{"é", `{"\u00e9": 1}`, "1"},
		{"url", `{"URL": 1}`, "1"},
		{"url", `{"url": 1, "URL": 2}`, "1"},
		{"id ID", `{"ID": 2}`, "\t2"},
		{"a b c", `{"a": NaN, "b": -Infinity, "c": 12345678901234567890123e-7}`, "NaN\t-Infinity\t12345678901234567890123e-7"},
		{"k1 k2 k3 k4 k5 k6 k7 k8 k9", `{"K9": 9, "k0": 0, "k1": 1}`, "1\t\t\t\t\t\t\t\t9"},
	} {
		picker := NewJSONPicker(strings.Fields(c.paths))
		if _, err := picker.Append(nil, []byte(`{"a": 5, "b": 6, "u": {"id": 8}}`)); err != nil { // It must leave no trace.
			t.Fatal(err)
		}
		if got, err := picker.Append(nil, []byte(c.object)); string(got) != c.want || err != nil {
			t.Errorf("%s of %s: got %q, %v; want %q", c.paths, c.object, got, err, c.want)
		}
	}
}

func TestMalformedJSONIsDescribed(t *testing.T) {
	nested := func(levels int) string {
		return `{"x":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
	}
	picker := NewJSONPicker([]string{"a"})
	for object, want := range map[string]string{
		`{"a": 1, "b": tru}`: `unexpected "tru}" at byte 15`, `{"a": 1,}`: `unexpected "}"`, `{"a": 1} x`: `unexpected "x"`,
		`{"a": "x`: "ends too early", `{"a": 01}`: "at byte 8", `[1]`: "not a JSON object", "{\"a\": \"\t\"}": "at byte 8",
		nested(MaxNesting + 1): "limit of 1000 levels",
	} {
		if _, err := picker.Append(nil, []byte(object)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", object, err, want)
		}
	}
	if _, err := picker.Append(nil, []byte(nested(MaxNesting))); err != nil {
		t.Errorf("at the limit: %v", err)
	}
}

func TestPickingAllocatesNothing(t *testing.T) {
	picker := NewJSONPicker([]string{"s", "u.id", "list"})
	object, line := []byte(`{"s": "a\tb", "\u0075": {"id": 1}, "list": ["\u00e9", 2]}`), make([]byte, 0, 100)
	if allocations := testing.AllocsPerRun(10, func() { _, _ = picker.Append(line, object) }); allocations > 0 {
		t.Errorf("%v allocations for a record", allocations)
	}
}

func TestFind(t *testing.T) {
	names := []string{" Unit\u00a0 price", "cafe\u0301", "id", "ID", "n", "n"}
	for name, want := range map[string]string{
		"unit price": "0 <nil>", "CAFÉ": "1 <nil>", "ID": "3 <nil>", "absent": "-1 <nil>",
		"Id": `2 has two columns named "Id", numbers 3 and 4`, "n": `4 has two columns named "n", numbers 5 and 6`,
	} {
		if got := fmt.Sprintln(Find(name, names)); got != want+"\n" {
			t.Errorf("%q: got %s", name, got)
		}
	}
}

func decode(t *testing.T, text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return value
}

// The picker accepts what encoding/json accepts, and finds the same values.
func FuzzJSONPicker(f *testing.F) {
	f.Add(`{"1": "a\u00e9\ud83d\ude00\n", "2": {"3": [1.5e+3, true, null, {"": "\\"}]}}`)
	f.Add(`{"2": {"3": -0}, "2": 1, "\u0031": "a long string with a \" in it"} `)
	f.Add(`[1, 2,]`)
	picker := NewJSONPicker([]string{"1", "2.3"})
	f.Fuzz(func(t *testing.T, text string) {
		line, err := picker.Append(nil, []byte(text))
		if err == nil && (bytes.Count(line, []byte("\t")) != 1 || bytes.ContainsAny(line, "\r\n")) {
			t.Fatalf("%q gives the line %q", text, line)
		}
		if strings.Contains(text, "NaN") || strings.Contains(text, "Infinity") || len(text) > MaxNesting {
			return
		}
		isValid := json.Valid([]byte(text))
		if (CheckJSON([]byte(text)) == nil) != isValid || !isValid && err == nil {
			t.Fatalf("%q: valid is %t, but the error is %v", text, isValid, err)
		}
		if !isValid || !utf8.ValidString(text) {
			return
		}
		object, isObject := decode(t, []byte(text)).(map[string]any)
		if isObject != (err == nil) {
			t.Fatalf("%q: %v", text, err)
		}
		if _, hasDottedKey := object["2.3"]; !isObject || hasDottedKey {
			return
		}
		inner, _ := object["2"].(map[string]any)
		values, _ := picker.Values([]byte(text))
		for i, want := range []any{object["1"], inner["3"]} {
			var got any
			if values[i] != nil {
				got = decode(t, AppendCompact(nil, values[i]))
			}
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("%q: field %d is %#v, want %#v", text, i, got, want)
			}
		}
	})
}

func BenchmarkJSONPicker(b *testing.B) {
	object := []byte(`{"time": "2026-01-02T03:04:05Z", "user": {"id": 123456, "country": "DE"}, "url": "/articles/12345/comments", "status": 200, "bytes": 5123}`)
	picker, line := NewJSONPicker([]string{"user.country", "bytes"}), make([]byte, 0, 100)
	b.SetBytes(int64(len(object)))
	for b.Loop() {
		_, _ = picker.Append(line, object)
	}
}

// A picker that has learned a shape from earlier lines gives what a new picker gives.
func TestEarlierLinesNeverChangeWhatIsPicked(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	values := []string{`1`, `-2.5e3`, `"x"`, `"\u00e9\n"`, `null`, `[1, {"b": 2}]`, `{}`, `{"b": 3}`, `{"b": "y", "c": 4}`, `{"B": 5, "b": 6}`, ` 7`, `01`, `"open`, `8, "a": 9`,
		`"a\"b"`, "\"a\tb\"", `""`, `"é"`, `"` + strings.Repeat("x", 50) + `"`, `"` + strings.Repeat("y", 1100) + `"`, `12345678901`}
	for _, paths := range [][]string{{"a", "d"}, {"a.b", "d"}, {"a", "a.b"}, {"d.c", "a.b"}} {
		picker := NewJSONPicker(paths)
		for range 300 {
			keys := []string{"a", "A", "d", "a.b", "e", "a key that is longer than two words"}
			template := fmt.Sprintf(`{"%s": %%s, "%s":%%s}%s`, keys[r.IntN(6)], keys[r.IntN(6)], []string{"", " ", "}"}[r.IntN(3)])
			usual := []any{values[r.IntN(len(values))], values[r.IntN(len(values))]}
			for range 40 {
				own := slices.Clone(usual)
				if r.IntN(2) == 0 {
					own[r.IntN(2)] = values[r.IntN(len(values))]
				}
				// Some lines are cut short, and what follows in memory must not complete them.
				memory := fmt.Appendf(nil, template+"%s", append(own, strings.Repeat(`1"}`, r.IntN(40)))...)
				line := memory[:len(fmt.Sprintf(template, own...))-r.IntN(8)*(r.IntN(5)/4)]
				got, err := picker.Append(nil, line)
				want, wantErr := NewJSONPicker(paths).Append(nil, slices.Clip(line))
				if !bytes.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
					t.Fatalf("%q of %s is %q (%v), want %q (%v)", paths, line, got, err, want, wantErr)
				}
			}
		}
	}
}

func TestEscapingDoesNotDependOnSpareCapacity(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 20_000 {
		text := bytes.Repeat([]byte("a"), 80)
		text[r.IntN(80)] = byte(r.IntN(256))
		value := text[:r.IntN(50)]
		got, want := AppendEscaped(make([]byte, 1, 100), value), AppendEscaped([]byte{0}, slices.Clip(value))
		_, isPlain := AppendIfPlain(make([]byte, 0, 100), value)
		wantPlain := !slices.ContainsFunc(value, func(b byte) bool { return b < ' ' || b >= 0x80 || b == '"' || b == '\\' })
		if !bytes.Equal(got, want) || isPlain != wantPlain {
			t.Fatalf("%q is escaped as %q, want %q; plain is %t", value, got, want, isPlain)
		}
	}
}
