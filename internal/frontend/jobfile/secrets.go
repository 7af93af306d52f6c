package jobfile

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sluice/conf"
	"sluice/internal/storage/secreturl"
)

// withoutSecrets returns a filter that strips secrets from job files before they go into a stored bundle: the notify
// URL, and the passwords and queries of input URLs. urls are this job's URLs. The filter also covers other jobs' files
// and editors' backups. It keeps the rest of each file, since a command may read settings from it.
func (c *compiler) withoutSecrets(urls []string) func(path string) (content []byte, changed bool) {
	const largestJobFile = 1 << 20
	ownNotify := c.job.Notify != nil && c.job.Notify.URL != ""
	return func(path string) ([]byte, bool) {
		namedAsJobFile := strings.Contains(strings.ToLower(filepath.Base(path)), ".toml")
		if !namedAsJobFile && (!ownNotify && len(urls) == 0 || filepath.Dir(path) != c.folder) {
			return nil, false
		}
		if info, err := os.Stat(path); err != nil || info.Size() > largestJobFile {
			return nil, false
		}
		saved, err := os.ReadFile(path)
		if err != nil {
			return nil, false // Writing the bundle will report the error.
		}
		content := saved
		if _, notify := conf.LoadNotify(path); notify != nil && notify.URL != "" {
			if !bytes.Contains(saved, []byte(notify.URL)) {
				return nil, true // The URL is written with escapes or in UTF-16, so ship an empty file.
			}
			content = bytes.ReplaceAll(content, []byte(notify.URL), nil)
		}
		if ownNotify && namedAsJobFile {
			content = bytes.ReplaceAll(content, []byte(c.job.Notify.URL), nil)
		}
		if len(urls) > 0 && namedAsJobFile && bytes.IndexByte(saved, 0) >= 0 {
			return nil, true // The file is UTF-16, so ship it empty.
		}
		if bytes.Contains(content, []byte("://")) && isJobFile(path, content) {
			content = []byte(secreturl.Mask(string(content), urls...))
		}
		return content, !bytes.Equal(content, saved)
	}
}

// isJobFile distinguishes a job file from a script or a script's own TOML settings, which must keep their URLs.
func isJobFile(path string, content []byte) bool {
	_, err := conf.Load(path)
	name := strings.ToLower(filepath.Base(path))
	// Invalid TOML, such as an editor's backup, still counts as a job file if it has .toml in its name and a mapper or
	// reducer line.
	return err == nil || strings.Contains(name, ".toml") && regexp.MustCompile(`(?m)^\s*(mapper|reducer)\s*=`).Match(content)
}
