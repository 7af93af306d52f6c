package bundle

import (
	"bytes"
	"io"
	"path"
	"regexp"
	"slices"
)

var shellInterpreter = regexp.MustCompile(`^#![^\n]*[/ ](ba|da)?sh\b`)

// ShellScripts returns the text of each shipped shell script that is among names, by its name.
func (b *Bundle) ShellScripts(names []string) (map[string]string, error) {
	scripts := map[string]string{}
	isNamed := func(name string) bool {
		return slices.ContainsFunc(names, func(word string) bool { return path.Clean(word) == name })
	}
	if b == nil {
		return scripts, nil
	}
	for _, it := range b.items {
		if it.kind != fileItem || !isNamed(it.name) {
			continue
		}
		err := (&Bundle{items: []item{it}}).walk(func(m member) error {
			if m.content == nil || m.size > maxSourceBytes {
				return nil
			}
			text, err := io.ReadAll(m.content)
			if shellInterpreter.Match(text) || !bytes.HasPrefix(text, []byte("#!")) && slices.Contains([]string{".sh", ".bash"}, path.Ext(m.name)) {
				scripts[m.name] = string(text)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return scripts, nil
}
