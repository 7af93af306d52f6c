package storage

import (
	"path"
	"strings"
)

// SplitRoot splits a URL into its root, scheme://host, and its path. A local path has an empty root.
func SplitRoot(location string) (root, rest string) {
	scheme, after, ok := strings.Cut(location, "://")
	if !ok || scheme == "" || strings.Contains(scheme, "/") {
		return "", location
	}
	host, rest, _ := strings.Cut(after, "/")
	return scheme + "://" + host, "/" + rest
}

// Join appends a relative path to a folder, and cleans the result.
func Join(folder, relative string) string {
	root, rest := SplitRoot(folder)
	return root + path.Join(rest, relative)
}

// Host returns a URL's bucket, name service or node name.
func Host(location string) string {
	root, _ := SplitRoot(location)
	_, host, _ := strings.Cut(root, "://")
	return host
}

// SameRoot reports whether two locations have the same scheme and host, as a rename requires.
func SameRoot(a, b string) bool {
	rootA, _ := SplitRoot(a)
	rootB, _ := SplitRoot(b)
	return rootA == rootB
}

// IsURL reports whether a location or a pattern starts with scheme://.
func IsURL(location string) bool {
	root, _ := SplitRoot(location)
	return root != ""
}

// Absolute resolves a path against a folder. An absolute path or a URL is only cleaned.
func Absolute(folder, path string) string {
	if IsAbsolute(path) {
		return Join(path, ".")
	}
	return Join(folder, path)
}

// Parent returns the folder that contains a location. A root is its own parent.
func Parent(location string) string { return Join(location, "..") }

// Name returns the last element of a location.
func Name(location string) string { return path.Base(Path(location)) }

// Within returns a location's path relative to a folder, if it is below that folder.
func Within(folder, location string) (relative string, ok bool) {
	return strings.CutPrefix(location, strings.TrimSuffix(folder, "/")+"/")
}

// Shorten returns a location for use in a message: relative to folder if it is below it.
func Shorten(folder, location string) string {
	if relative, ok := Within(folder, location); ok && folder != "" {
		return relative
	}
	return location
}

// Hidden reports whether a name starts with _ or a dot. As in Hadoop, such files are not input.
func Hidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// IsAbsolute reports whether a path or a pattern is a URL or starts with a slash.
func IsAbsolute(pattern string) bool { return strings.HasPrefix(Path(pattern), "/") }

// Path returns a location without its scheme and host.
func Path(location string) string {
	_, path := SplitRoot(location)
	return path
}

// Wildcards are the characters that make a name a glob pattern.
const Wildcards = `*?[{\`
