package bundle

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// WaysTo gives words, and the names by which code could reach a shipped file that mentions one of
// them, directly or through other files. A name is any element of the file's path, less its suffix,
// as an import would have it. If that is too many to follow, the result is "", which all text holds.
func (b *Bundle) WaysTo(words ...string) []string {
	const mostWords = 64
	words = slices.Clone(words)
	for searched := 0; b != nil && searched < len(words); {
		sought := words[searched:]
		searched = len(words)
		err := b.walk(func(m member) error {
			if m.content == nil || m.size > maxSourceBytes && !m.executable() {
				return nil
			}
			if err := search(m.content, sought); !errors.Is(err, errFound) {
				return err
			}
			for element := range strings.SplitSeq(m.name, "/") {
				if name := strings.TrimSuffix(element, path.Ext(element)); !slices.Contains(words, name) {
					words = append(words, name)
				}
			}
			return nil
		})
		if err != nil || len(words) > mostWords {
			return []string{""}
		}
	}
	return words
}

// Holds reports whether a file or folder of that name is shipped.
func (b *Bundle) Holds(name string) bool {
	return b != nil && slices.ContainsFunc(b.items, func(it item) bool { return it.name == name })
}
