package sortkey

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/plan"
)

// Parse reads an order written as options of sort(1), such as "-k1,1 -k2,2nr". Modifiers outside a key apply to each
// key that has none of its own, or to the whole line if there are no keys.
func Parse(spec string) ([]plan.SortKey, error) {
	words := strings.Fields(spec)
	if len(words) == 0 {
		return nil, errors.New(`the order is empty; write one such as "-k1,1 -k2,2nr", or leave it out`)
	}
	var keys []plan.SortKey
	var global plan.SortKey
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		modifiers, position, isKey := strings.Cut(shortOption(word), "k")
		if isKey && position == "" && len(words) > 0 {
			position, words = words[0], words[1:]
			word += " " + position
		}
		err := setGlobal(&global, word, modifiers)
		if err == nil && isKey {
			keys = append(keys, plan.SortKey{})
			err = parseKey(&keys[len(keys)-1], position)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", word, err)
		}
	}
	return inherit(keys, global), nil
}

// shortOption translates the supported long options into short ones.
func shortOption(word string) string {
	if position, ok := strings.CutPrefix(word, "--key="); ok {
		return "-k" + position
	}
	letters := map[string]string{
		"--key": "-k", "--numeric-sort": "-n", "--general-numeric-sort": "-g",
		"--reverse": "-r", "--ignore-case": "-f", "--stable": "-s",
	}
	return cmp.Or(letters[word], word)
}

func setGlobal(global *plan.SortKey, word, option string) error {
	letters, ok := strings.CutPrefix(option, "-")
	switch {
	case word == "sort":
		return errors.New("give only the options, without the command's name")
	case !ok || word == "-":
		return errors.New("not an option of sort; a key is written like -k2,2nr")
	case strings.HasPrefix(letters, "t") || strings.HasPrefix(letters, "-field-separator"):
		return errors.New("the separator is not part of the order; set separator instead")
	case strings.HasPrefix(letters, "-"):
		return errors.New("this option is not supported; use -k and the modifiers n, g, r and f")
	}
	// Every order is stable, so -s changes nothing.
	return setModifiers(global, strings.ReplaceAll(letters, "s", ""))
}

func setModifiers(key *plan.SortKey, letters string) error {
	for _, letter := range letters {
		switch letter {
		case 'n':
			key.Numeric = true
		case 'g':
			key.General = true
		case 'r':
			key.Reverse = true
		case 'f':
			key.Fold = true
		default:
			return fmt.Errorf("the modifier %q is not supported; use n (number), g (number with exponent), r (reverse) or f (ignore case)", letter)
		}
	}
	if key.Numeric && key.General {
		return errors.New("n and g cannot both apply; keep n for plain decimals, or g for exponents")
	}
	return nil
}

var keySyntax = regexp.MustCompile(`^(\d+)(?:\.(\d+))?([a-zA-Z]*)(?:,(\d+)(?:\.(\d+))?([a-zA-Z]*))?$`)

func parseKey(key *plan.SortKey, position string) error {
	m := keySyntax.FindStringSubmatch(position)
	if m == nil {
		return errors.New("a key is -kFIELD[.CHAR][,FIELD[.CHAR]] and its modifiers, such as -k2,2nr")
	}
	key.Range = plan.Range{StartField: parseCount(m[1]), StartChar: parseCount(m[2]), EndField: parseCount(m[4]), EndChar: parseCount(m[5])}
	switch {
	case key.StartField == 0 || m[4] != "" && key.EndField == 0:
		return errors.New("fields are counted from 1; the first is -k1,1")
	case m[2] != "" && key.StartChar == 0:
		return errors.New("characters are counted from 1; the first is -k1.1")
	case m[4] != "" && key.EndField < key.StartField && key.EndChar == 0:
		return fmt.Errorf("the key ends before it starts; for two keys write -k%[1]d,%[1]d -k%[2]d,%[2]d", key.StartField, key.EndField)
	}
	return setModifiers(key, m[3]+m[6])
}

// parseCount parses digits. An empty string gives zero, and overflow gives a count that no line reaches.
func parseCount(digits string) int {
	n, _ := strconv.ParseInt(digits, 10, 32)
	return int(n)
}

func inherit(keys []plan.SortKey, global plan.SortKey) []plan.SortKey {
	if len(keys) == 0 {
		keys = []plan.SortKey{{Range: plan.Range{StartField: 1}}}
	}
	for i, key := range keys {
		if key == (plan.SortKey{Range: key.Range}) {
			global.Range = key.Range
			keys[i] = global
		}
	}
	return keys
}
