package ship

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sluice/internal/bundle/codescan"
	"sluice/pipes"
)

// A role is how the job's commands use a file.
type role int

const (
	dataRole    role = iota
	programRole      // A command runs it by name. It may be a script or a binary.
	scriptRole       // A command passes it to an interpreter that fails on CRLF.
)

// addNamed ships the files that a command names, and records the role of each.
func (c *collector) addNamed(command pipes.Command) error {
	words, programs := command.Words(), command.Programs()
	for i, word := range words {
		for _, path := range codescan.PathsIn(word, words[:i]) {
			name, ok := relative(c.spec.Folder, c.absolute(path))
			if !ok {
				continue
			}
			program, arguments := codescan.ProgramOf(words[:i], programs)
			role := dataRole
			if slices.Contains(programs, word) {
				role = programRole
			} else if isScriptOf(program, arguments, word) {
				role = scriptRole
			}
			if err := c.addImplicit(name, role); err != nil {
				return err
			}
			if it, shipped := c.items[name]; shipped {
				it.role = max(it.role, role)
				c.items[name] = it
			}
		}
	}
	c.markLineToolFiles(codescan.TableUses([]pipes.Command{command}, scriptsAmong(maps.Values(c.items))))
	return nil
}

func (c *collector) markLineToolFiles(uses []codescan.TableUse) {
	for name, it := range c.items {
		if slices.ContainsFunc(uses, func(use codescan.TableUse) bool { return use.Covers(name) }) {
			it.readByLineTool = it.kind == fileItem
			c.items[name] = it
		}
	}
}

// isScriptOf reports whether word, after the given arguments, is the script that program runs.
func isScriptOf(program string, arguments []string, word string) bool {
	switch program {
	case "bash", "sh", "dash", "ksh", "zsh", "source", ".":
		return !slices.ContainsFunc(arguments, func(argument string) bool {
			return argument == "-c" || !strings.HasPrefix(argument, "-") && argument != "pipefail"
		})
	case "awk", "gawk", "mawk", "nawk", "sed", "gsed":
		return strings.HasPrefix(word, "-f") || strings.HasPrefix(word, "--file=") ||
			len(arguments) > 0 && slices.Contains([]string{"-f", "-nf", "-Ef", "--file"}, arguments[len(arguments)-1])
	}
	return false
}

// addImplicit ships the file called name in the job's folder, if it exists and may be shipped, with the files that
// its language needs beside it.
func (c *collector) addImplicit(name string, role role) error {
	source := c.absolute(name)
	if !mayBeFile(source) || c.isSecret(source, false) || c.inVirtualEnv(name) || role == dataRole && c.isData(source, c.spec.Folder) {
		return nil
	}
	if err := c.addIfFree(name); err != nil {
		return err
	}
	if slices.Contains([]string{".js", ".mjs", ".cjs"}, filepath.Ext(name)) { // Node reads the module type from the nearest package.json.
		for folder := name; folder != "."; {
			folder = filepath.Dir(folder)
			if mayBeFile(c.absolute(filepath.Join(folder, "package.json"))) {
				return c.addIfFree(filepath.Join(folder, "package.json"))
			}
		}
	}
	if filepath.Ext(name) != ".py" {
		return nil
	}
	siblings, err := os.ReadDir(filepath.Dir(source))
	if err != nil {
		return cannotShip(filepath.Dir(name), err)
	}
	for _, sibling := range siblings {
		name := filepath.Join(filepath.Dir(name), sibling.Name())
		if filepath.Ext(name) == ".py" && sibling.Name()[0] != '.' && mayBeFile(c.absolute(name)) {
			if err := c.addIfFree(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// addIfFree ships a file unless a listed entry already has its name, in which case the command means that entry.
func (c *collector) addIfFree(name string) error {
	for above := name; above != "."; above = filepath.Dir(above) {
		if other, taken := c.items[above]; taken && (above == name || other.kind != folderItem) {
			return nil
		}
	}
	return c.addPath(item{name: name, source: c.absolute(name), kind: fileItem})
}

func (c *collector) inVirtualEnv(name string) bool {
	for above := filepath.Dir(name); above != "."; above = filepath.Dir(above) {
		if isVirtualEnv(c.absolute(above)) {
			return true
		}
	}
	return false
}

// isVirtualEnv reports whether path is a Python virtualenv. One cannot be moved, and shipping it would conflict
// with the one that setup creates.
func isVirtualEnv(path string) bool {
	_, err := os.Stat(filepath.Join(path, "pyvenv.cfg"))
	return err == nil
}

// mayBeFile reports whether path is a regular file. It returns true on an I/O error, so that shipping the file
// reports the error.
func mayBeFile(path string) bool {
	info, err := os.Stat(path)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		noSuchFile := []syscall.Errno{syscall.ENOENT, syscall.ENOTDIR, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.ELOOP, syscall.EACCES}
		return !slices.Contains(noSuchFile, errno)
	}
	return err == nil && info.Mode().IsRegular()
}
