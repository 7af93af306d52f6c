// Package examples embeds the examples that also serve as a new user's first job.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed wordcount-*/job.toml wordcount-*/input wordcount-python/*.py
var starters embed.FS

// Starter returns the files of the word count in a language, "python" or "shell".
func Starter(language string) (fs.FS, error) { return fs.Sub(starters, "wordcount-"+language) }
