package conf

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// A Form is a job file seen as something to fill in: its input and its parameters can be given other values, while the rest
// of its text stays as it is.
type Form struct {
	// Text is the whole file.
	Text   string
	Params []Param
	// Strings lists every string outside the table params.
	Strings []FormString

	top Table
}

// A FormString is one string in a job file.
type FormString struct {
	// Keys lead to it from the top of the file, as in step, env, LIMIT.
	Keys []string
	Text string
	// Input is the key input of the table that holds the string, or of the nearest one around it, as it is written.
	Input string
}

// LoadForm reads a job file. It checks only the syntax and the parameters.
func LoadForm(path string) (*Form, error) {
	top, err := readFile(path, "job file")
	if err != nil {
		return nil, err
	}
	form := &Form{Text: top.file.text, top: top}
	form.addStrings(nil, "", top.values)
	form.Params, err = paramsOf(top)
	return form, err
}

func (f *Form) addStrings(keys []string, input string, value any) {
	switch value := value.(type) {
	case string:
		f.Strings = append(f.Strings, FormString{keys, value, input})
	case []any:
		for _, item := range value {
			f.addStrings(keys, input, item)
		}
	case []map[string]any:
		for _, item := range value {
			f.addStrings(keys, input, item)
		}
	case map[string]any:
		own, _ := value["input"].(string)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "params" || keys != nil {
				f.addStrings(append(slices.Clip(keys), key), cmp.Or(own, input), value[key])
			}
		}
	}
}

// Input returns the key input at the top of the file, if that is one string.
func (f *Form) Input() (input string, ok bool) {
	input, ok = f.top.values["input"].(string)
	return input, ok
}

// Uses returns the strings that hold a parameter's template.
func (f *Form) Uses(param Param) []FormString {
	template := regexp.MustCompile(`\{\{\s*` + regexp.QuoteMeta(param.Name) + `\s*\}\}`)
	return slices.DeleteFunc(slices.Clone(f.Strings), func(s FormString) bool { return !template.MatchString(s.Text) })
}

// IsNumber reports whether the parameter's default is written as a number.
func (p *Param) IsNumber() bool {
	table, key := p.defaultAt()
	switch table.values[key].(type) {
	case int64, float64:
		return true
	}
	return false
}

func (p *Param) defaultAt() (table Table, key string) {
	if inner := p.Inner(p.Name); inner.Has("default") {
		return inner, "default"
	}
	return p.Table, p.Name
}

// plainNumber matches the numbers that TOML reads without changing their value or spelling.
var plainNumber = regexp.MustCompile(`^(?:0|-?[1-9]\d{0,17}|-?(?:0|[1-9]\d*)(?:\.\d+|(?:\.\d+)?[eE][+-]?\d{1,2}))$`)

// Fill returns the file's text with another input, unless that is empty, and with other defaults for the parameters in
// values. A list's value is one row of CSV.
func (f *Form) Fill(input string, values map[string]string) (string, error) {
	// The changes are keyed by the offset of the = before the value that they replace.
	changes := map[int]string{}
	if _, ok := f.Input(); ok && input != "" {
		changes[f.top.positionOf("input").offset] = tomlOf(input)
	}
	for _, param := range f.Params {
		value, given := values[param.Name]
		table, key := param.defaultAt()
		switch at := table.positionOf(key).offset; {
		case !given:
		case param.List:
			items, err := SplitList(value)
			if err != nil {
				return "", fmt.Errorf("%s %w", param.Name, err)
			}
			changes[at] = tomlOf(append([]string{}, items...))
		case param.IsNumber() && plainNumber.MatchString(value):
			changes[at] = value
		default:
			changes[at] = tomlOf(value)
		}
	}
	text := f.Text
	for at := len(text); at >= 0; at-- { // Going backwards keeps the earlier offsets valid.
		if value, changed := changes[at]; changed {
			start := len(text) - len(strings.TrimLeft(text[at+1:], " \t"))
			text = text[:start] + value + text[start+valueLength(text[start:]):]
		}
	}
	return text, nil
}

func tomlOf(value any) string {
	text, _ := toml.Marshal(map[string]any{"v": value}) // Strings and lists of them can always be encoded.
	return strings.TrimSuffix(strings.TrimPrefix(string(text), "v = "), "\n")
}

// valueLength returns the length of the value with which valid TOML text starts.
func valueLength(text string) int {
	depth, end := 0, len(text)
	for _, span := range tokens.FindAllStringIndex(text, -1) {
		mark := text[span[0]]
		if depth == 0 && strings.IndexByte(",}#\n", mark) >= 0 {
			end = span[0]
			break
		}
		switch mark {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
	}
	return len(strings.TrimRight(text[:end], " \t"))
}
