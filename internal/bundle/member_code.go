package bundle

import (
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/filename"
	"sluice/pipes"
)

// IsAwk reports whether a program is one of the awks.
func IsAwk(program string) bool {
	return slices.Contains([]string{"awk", "gawk", "mawk", "nawk"}, path.Base(program))
}

// Scripts gives the text of each shipped program, by its name. A nil Bundle has none.
func (b *Bundle) Scripts() map[string]string {
	if b == nil {
		return map[string]string{}
	}
	return scriptsAmong(slices.Values(b.items))
}

func scriptsAmong(items iter.Seq[item]) map[string]string {
	scripts := map[string]string{}
	for it := range items {
		if it.kind != fileItem || it.size > maxSourceBytes || it.role == dataRole && !IsSource(it.name) {
			continue
		}
		_ = it.walk(func(m member) error { // Packing reports a file that cannot be read.
			text, err := io.ReadAll(m.content)
			scripts[it.name] = string(withUnixText(text))
			return err
		})
	}
	return scripts
}

// CodeOf gives a command's text, followed by that of each script that it leads to by name.
func CodeOf(command pipes.Command, scripts map[string]string) string {
	code, left := command.Script+strings.Join(command.Argv, " "), slices.Sorted(maps.Keys(scripts))
	for {
		next := slices.IndexFunc(left, func(name string) bool {
			module := strings.TrimSuffix(path.Base(name), ".py")
			return strings.Contains(code, path.Base(name)) || slices.ContainsFunc([]string{"import ", "from ", "-m "}, func(loader string) bool {
				return strings.Contains(code, loader+module)
			})
		})
		if next < 0 {
			return code
		}
		code += "\n" + scripts[left[next]]
		left = slices.Delete(left, next, next+1)
	}
}

// HoldsQuotedFields reports whether a shipped file that is no program may hold CSV's quoted fields.
func (b *Bundle) HoldsQuotedFields() bool {
	if b == nil {
		return false
	}
	return slices.ContainsFunc(b.items, func(it item) bool {
		return it.role == dataRole && it.walk(func(m member) error {
			if m.content == nil || IsSource(m.name) || !filename.MayBeTable(m.name) {
				return nil
			}
			_, err := io.Copy(&charset.QuoteFinder{}, m.content)
			return err
		}) != nil
	})
}
