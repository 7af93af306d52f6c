package hadoop

import (
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/plan"
)

// keySpec matches F[.C][nr][,F[.C][nr]].
var keySpec = regexp.MustCompile(`^(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?$`)

// keySpecs parses the options of KeyFieldBasedComparator or KeyFieldBasedPartitioner. They resemble sort's, but
// any word other than -n, -r, -nr and -k is ignored.
func (s *settings) keySpecs(property string) []plan.SortKey {
	options := s.Get(property, "")
	if options == "" {
		return nil
	}
	global := plan.SortKey{Range: plan.Range{StartField: 1}}
	var keys []plan.SortKey
	for words := strings.Fields(options); len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case word == "-n" || word == "-r" || word == "-nr":
			global = withFlags(global, word)
		case word == "-k" && len(words) > 1:
			words = words[1:]
			keys = append(keys, s.keySpec(property, words[0]))
		case word != "-k" && strings.HasPrefix(word, "-k"):
			keys = append(keys, s.keySpec(property, word[2:]))
		default:
			s.warn("as on Hadoop, %q in %s is ignored: only -n, -r, -nr and -k count", word, property)
		}
	}
	for i, key := range keys {
		if !key.Numeric && !key.Reverse {
			keys[i].Numeric, keys[i].Reverse = global.Numeric, global.Reverse
		}
	}
	if len(keys) == 0 {
		return []plan.SortKey{global}
	}
	return keys
}

func (s *settings) keySpec(property, spec string) plan.SortKey {
	parts := keySpec.FindStringSubmatch(spec)
	if parts == nil || parts[2] != "" && digits(parts[2]) == 0 {
		s.refuse("%s: -k%s is not of the form -kFIELD[.CHAR][nr][,FIELD[.CHAR][nr]], counted from 1", property, spec)
		return plan.SortKey{}
	}
	span := plan.Range{StartField: max(1, digits(parts[1])), StartChar: digits(parts[2]), EndField: digits(parts[4])}
	if span.EndField > 0 {
		span.EndChar = digits(parts[5])
	}
	return withFlags(plan.SortKey{Range: span}, parts[3]+parts[6])
}

func withFlags(key plan.SortKey, flags string) plan.SortKey {
	key.Numeric = key.Numeric || strings.Contains(flags, "n")
	key.Reverse = key.Reverse || strings.Contains(flags, "r")
	return key
}

// digits converts a number that keySpec matched. An omitted one is 0.
func digits(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
