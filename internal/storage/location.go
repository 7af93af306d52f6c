package storage

import (
	"path"
	"strings"
)

// splitRoot cuts a URL into its scheme and host, and its path. A plain path has no root.
func splitRoot(location string) (root, rest string) {
	scheme, after, ok := strings.Cut(location, "://")
	if !ok || scheme == "" || strings.Contains(scheme, "/") {
		return "", location
	}
	host, rest, _ := strings.Cut(after, "/")
	return scheme + "://" + host, "/" + rest
}

// Join gives the location of a relative path within a folder.
func Join(folder, relative string) string {
	root, rest := splitRoot(folder)
	return root + path.Join(rest, relative)
}

// hostOf gives a URL's bucket, name service or node.
func hostOf(location string) string {
	root, _ := splitRoot(location)
	_, host, _ := strings.Cut(root, "://")
	return host
}

// SameRoot reports whether two locations are in one tree, within which files can be renamed.
func SameRoot(a, b string) bool {
	rootA, _ := splitRoot(a)
	rootB, _ := splitRoot(b)
	return rootA == rootB
}

// IsURL reports whether a path or a pattern names its store.
func IsURL(location string) bool {
	root, _ := splitRoot(location)
	return root != ""
}

// Absolute gives the location of a path or a URL that is written in a folder.
func Absolute(folder, path string) string {
	if IsAbsolute(path) {
		return Join(path, ".")
	}
	return Join(folder, path)
}

// Parent gives the folder that holds a location. A root is its own parent.
func Parent(location string) string { return Join(location, "..") }

// Name gives the last element of a location.
func Name(location string) string {
	_, rest := splitRoot(location)
	return path.Base(rest)
}

// Within gives the path of a location relative to a folder, if it lies below that folder.
func Within(folder, location string) (relative string, ok bool) {
	return strings.CutPrefix(location, strings.TrimSuffix(folder, "/")+"/")
}

// Shorten gives a location as messages show it: relative to folder if it lies below it.
func Shorten(folder, location string) string {
	if relative, ok := Within(folder, location); ok && folder != "" {
		return relative
	}
	return location
}

// Hidden reports whether a name is one that folders and globs leave out of a data set.
func Hidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// IsAbsolute reports whether a path or a pattern is a URL or starts at the root.
func IsAbsolute(pattern string) bool {
	_, rest := splitRoot(pattern)
	return strings.HasPrefix(rest, "/")
}
