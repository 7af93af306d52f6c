package workspace

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/examples"
	"sluice/internal/data/firstrows"
	"sluice/internal/data/input"
	"sluice/internal/data/input/filename"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage/stores"
)

// A listing names at most maxEntries files and folders, and at most maxPerFolder from one folder.
const maxEntries, maxPerFolder = 3000, 500

// contents is what a user can choose from.
type contents struct {
	Folder  string  `json:"folder"`
	Recipes []entry `json:"recipes"`
	Jobs    []entry `json:"jobs"`
	// Inputs are files, and folders with a slash at the end. Partial is set if there are more than these.
	Inputs  []string `json:"inputs"`
	Partial bool     `json:"partial,omitempty"`
}

type entry struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
}

// contents lists the folder breadth first, so that its limit drops the deepest files.
func (w *Workspace) contents() contents {
	c := contents{Folder: w.folder, Jobs: []entry{}, Inputs: []string{}}
	for _, recipe := range examples.List() {
		c.Recipes = append(c.Recipes, entry{recipe.Name, recipe.Summary})
	}
	for folders := []string{"."}; len(folders) > 0; folders = folders[1:] {
		entries := w.visibleIn(folders[0])
		room := min(maxPerFolder, maxEntries-len(c.Inputs))
		c.Partial = c.Partial || len(entries) > room
		for _, found := range entries[:min(len(entries), room)] {
			name := path.Join(folders[0], found.Name())
			switch info, err := w.root.Stat(name); {
			case err != nil: // It is a link that leads outside, or nowhere.
			case info.IsDir():
				c.Inputs = append(c.Inputs, name+"/")
				if found.IsDir() && !w.isOutput(name) {
					folders = append(folders, name)
				}
			case path.Ext(name) == ".toml":
				if form, err := w.load(name); err != nil {
					c.Jobs = append(c.Jobs, entry{name, err.Error()})
				} else if slices.ContainsFunc(form.Strings, func(s conf.FormString) bool { return s.Keys[0] == "output" }) {
					c.Jobs = append(c.Jobs, entry{name, summaryOf(form)})
				}
			case info.Mode().IsRegular() && !slices.Contains(codeSuffixes, path.Ext(name)):
				c.Inputs = append(c.Inputs, name)
			}
		}
	}
	slices.Sort(c.Inputs)
	return c
}

// codeSuffixes mark the files of a recipe that nobody would choose as input.
var codeSuffixes = []string{".py", ".sh", ".awk", ".md"}

func (w *Workspace) visibleIn(folder string) []fs.DirEntry {
	entries, _ := fs.ReadDir(w.root.FS(), folder) // A folder that cannot be read offers nothing.
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return filename.HiddenFromInput(e.Name()) || e.Name() == "__pycache__" })
}

func (w *Workspace) isOutput(folder string) bool {
	_, err := w.root.Lstat(path.Join(folder, output.ManifestName))
	return err == nil
}

// summaryOf returns the comment in a job file's first line.
func summaryOf(form *conf.Form) string {
	line, _, _ := strings.Cut(form.Text, "\n")
	if comment, ok := strings.CutPrefix(line, "#"); ok {
		return strings.TrimSpace(comment)
	}
	return ""
}

// stat checks a path that came from the browser, and describes what is there.
func (w *Workspace) stat(name string) (fs.FileInfo, error) {
	if !fs.ValidPath(name) || strings.Contains("/"+name, "/.") {
		return nil, fault.New(fault.Refused, "%q is not the path of a visible file or folder within the workspace", name)
	}
	info, err := w.root.Stat(name)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fault.New(fault.Refused, "the workspace has no file or folder %q", name)
	}
	return info, nil
}

// columns names the columns of a file, or of the first file in a folder.
func (w *Workspace) columns(ctx context.Context, name, encoding string) ([]string, error) {
	const maxDepth = 10
	name = strings.TrimSuffix(name, "/")
	info, err := w.stat(name)
	for depth := 0; err == nil && info.IsDir(); depth++ {
		entries := slices.DeleteFunc(w.visibleIn(name), func(e fs.DirEntry) bool { return e.Name() == output.ManifestName })
		if len(entries) == 0 || depth == maxDepth {
			return []string{}, nil
		}
		name = path.Join(name, entries[max(0, slices.IndexFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() }))].Name())
		info, err = w.stat(name)
	}
	if err != nil {
		return nil, err
	}
	store, err := stores.For(w.folder)
	if err != nil {
		return nil, err
	}
	file, err := store.Stat(ctx, w.absolute(name))
	if err != nil {
		return nil, err
	}
	names, err := firstrows.ColumnsOf(ctx, file.File, plan.Format{Codecs: input.SideCodecs, Encoding: encoding})
	return append([]string{}, names...), w.shorten(err)
}
