package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"strings"
	"syscall"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/plan"
)

// GlobOptions vary what a pattern matches.
type GlobOptions struct {
	// Hidden lets wildcards match hidden names. A name that is written out always matches.
	Hidden bool
	// HiddenFolders is Hidden for every element but the last, as in Hadoop. Sluice's staging stays hidden.
	HiddenFolders bool
	// ShallowStars makes ** mean the same as *.
	ShallowStars bool
	// Hide, if set, says in place of Hidden which names no wildcard matches. As in a shell, a name
	// that starts with a dot then matches only an element that does too.
	Hide func(name string) bool
	// Enter, if set, is asked before a folder is searched, perhaps more than once.
	Enter func(folder Info) bool
	// BrokenLinks also finds a link that leads nowhere, where its target might have held a match.
	BrokenLinks bool
}

// Glob calls found for each file and folder that a pattern matches, until that returns an error.
// A relative pattern starts at base, whose characters are never special.
//
// The wildcards are *, ?, [a-b], [^a], [[:digit:]], {a,b} and, as a whole element, ** for any number of folders;
// \ makes the next character plain. An element that exists as it is written means only that.
// Overlapping alternatives can match one location twice. The name in node://NAME may be a pattern
// too; every node that it matches must then be up.
func Glob(ctx context.Context, base, pattern string, options GlobOptions, found func(Info) error) error {
	if root, rest := splitRoot(pattern); strings.HasPrefix(rest, "/") {
		base, pattern = root+"/", rest
	}
	s, err := For(base)
	if err != nil {
		return err
	}
	root, folder := splitRoot(base)
	roots := []string{root}
	if strings.HasPrefix(root, nodeScheme) && isPattern(root) {
		if roots, err = matchNodes(ctx, Join(base, pattern)); err != nil {
			return err
		}
	}
	g := globber{store: s, options: options, found: found}
	for _, root := range roots {
		if err := g.glob(ctx, root+folder, pattern); err != nil {
			return err
		}
	}
	return nil
}

func (g *globber) glob(ctx context.Context, base, pattern string) error {
	if info, ok, err := g.lookUp(ctx, Join(base, pattern)); ok || err != nil {
		if err != nil {
			return err
		}
		return g.found(info)
	}
	alternatives, err := expandPaths(pattern)
	if err != nil {
		return err
	}
	for _, alternative := range alternatives {
		if err := g.match(ctx, base, strings.Split(alternative, "/")); err != nil {
			return err
		}
	}
	return nil
}

// A prefixLister can list the entries whose names have a prefix without reading the others.
type prefixLister interface {
	listPrefix(ctx context.Context, folder, prefix string, want Filter) iter.Seq2[Info, error]
}

type globber struct {
	store   Store
	options GlobOptions
	found   func(Info) error
}

// lookUp is Stat for a location that may well not exist.
func (g *globber) lookUp(ctx context.Context, location string) (info Info, ok bool, err error) {
	info, err = g.store.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) && g.options.BrokenLinks && !IsURL(location) {
		if _, err := os.Readlink(location); err == nil {
			return Info{File: plan.File{Location: location}, Mode: fs.ModeSymlink, Link: true}, true, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
		return info, false, nil
	}
	return info, err == nil, err
}

// match finds what the elements match, starting at a location that need not exist.
func (g *globber) match(ctx context.Context, location string, elements []string) error {
	for len(elements) > 0 && !isPattern(elements[0]) {
		location, elements = Join(location, elements[0]), elements[1:]
	}
	info, ok, err := g.lookUp(ctx, location)
	if !ok {
		return err
	}
	return g.matchFrom(ctx, info, elements)
}

func (g *globber) matchFrom(ctx context.Context, from Info, elements []string) error {
	switch {
	case len(elements) == 0:
		return g.found(from)
	case g.mayHaveBeenFolder(from):
		return g.found(from)
	case !from.Mode.IsDir(), !g.enters(from):
		return nil
	case elements[0] == "**" && !g.options.ShallowStars:
		return g.matchBelow(ctx, from, elements[1:], Visited{})
	case !isPattern(elements[0]):
		return g.match(ctx, from.Location, elements)
	}
	for _, name := range literalNames(elements[0]) {
		literal, ok, err := g.lookUp(ctx, Join(from.Location, name))
		if err != nil {
			return err
		}
		if ok {
			return g.matchFrom(ctx, literal, elements[1:])
		}
	}
	return g.matchEntries(ctx, from.Location, elements[0], elements[1:])
}

func (g *globber) matchEntries(ctx context.Context, folder, element string, rest []string) error {
	if !ValidPattern(element) {
		return fmt.Errorf("%q does not exist and is not a valid pattern: check its brackets and braces", element)
	}
	element = withoutNamedClasses(element)
	want := func(name string, mayBeFolder bool) bool {
		visible := g.visible(name, element) || len(rest) > 0 && g.options.HiddenFolders && !strings.HasSuffix(name, ".sluice")
		return (mayBeFolder || len(rest) == 0) && visible && doublestar.MatchUnvalidated(element, name)
	}
	entries := g.store.List(ctx, folder, want)
	if narrowing, ok := g.store.(prefixLister); ok {
		entries = narrowing.listPrefix(ctx, folder, element[:strings.IndexAny(element, wildcards)], want)
	}
	for entry, err := range entries {
		if err == nil {
			err = g.matchFrom(ctx, entry, rest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// matchBelow matches the elements from a folder and from each one below it. With no elements the
// folder itself stands for all that it holds.
func (g *globber) matchBelow(ctx context.Context, folder Info, elements []string, visited Visited) error {
	if !g.enters(folder) || !visited.First(folder) {
		return nil
	}
	if err := g.matchFrom(ctx, folder, elements); err != nil || len(elements) == 0 {
		return err
	}
	want := func(name string, mayBeFolder bool) bool { return mayBeFolder && g.visible(name, "**") }
	for entry, err := range g.store.List(ctx, folder.Location, want) {
		if err == nil && entry.Mode.IsDir() {
			err = g.matchBelow(ctx, entry, elements, visited)
		} else if err == nil && g.mayHaveBeenFolder(entry) {
			err = g.found(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *globber) visible(name, element string) bool {
	if g.options.Hide == nil {
		return g.options.Hidden || !Hidden(name)
	}
	return !g.options.Hide(name) && (!strings.HasPrefix(name, ".") || strings.HasPrefix(element, "."))
}

func (g *globber) enters(folder Info) bool { return g.options.Enter == nil || g.options.Enter(folder) }

// mayHaveBeenFolder reports whether an entry is a broken link whose name has no suffix such as .log.
func (g *globber) mayHaveBeenFolder(entry Info) bool {
	return g.options.BrokenLinks && entry.Mode&fs.ModeSymlink != 0 && !strings.ContainsFunc(path.Ext(entry.Location), unicode.IsLetter)
}

// Visited holds the folders that a walk has entered, so that links cannot lead it round a loop.
type Visited map[ID]bool

// First records a visit, and reports whether it is the first to that folder by any name.
func (v Visited) First(folder Info) bool {
	first := folder.ID == ID{} || !v[folder.ID]
	v[folder.ID] = true
	return first
}
