package task

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/bundle"
	"sluice/internal/cache"
	"sluice/internal/plan"
	"sluice/pipes"
)

// addOutsideCode takes the content of the code that commands run from where it lies, unshipped.
func (f *fingerprint) addOutsideCode(jobFolder string, commands ...*plan.Command) {
	for _, command := range commands {
		if process(command) == nil {
			continue
		}
		for _, path := range outsideCode(pipes.Command{Script: command.Script, Argv: command.Argv}, jobFolder) {
			f.addRaw(0, path, sumOfFile(path))
		}
	}
}

// outsideCode gives the programs and scripts that a command names by a path from / or from home, and
// the modules beside such a Python script, unless they are shipped. Other files may be its logs.
func outsideCode(command pipes.Command, jobFolder string) (paths []string) {
	home := os.Getenv("HOME") + "/"
	command.Script = strings.NewReplacer("~/", home, "$HOME/", home, "${HOME}/", home).Replace(command.Script)
	programs := command.Programs()
	for _, word := range command.Words() {
		if !filepath.IsAbs(word) || !bundle.IsSource(word) && !slices.Contains(programs, word) {
			continue
		}
		paths = append(paths, word)
		if filepath.Ext(word) != ".py" || strings.HasPrefix(word, jobFolder+"/") {
			continue
		}
		siblings, _ := os.ReadDir(filepath.Dir(word)) // Then Python finds none either.
		for _, sibling := range siblings {
			if filepath.Ext(sibling.Name()) == ".py" {
				paths = append(paths, filepath.Join(filepath.Dir(word), sibling.Name()))
			}
		}
	}
	return paths
}

// sumOfFile is empty for what is not a file that can be read.
func sumOfFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	sum, _ := cache.Content(func(w io.Writer) error { // It is empty after an error.
		_, err := io.Copy(w, file)
		return err
	})
	return sum
}
