package ship

import (
	"os"
	"path/filepath"
	"slices"
)

// A bundle is stored on the coordinator and on every executor, where any job's commands could read it. So a folder
// or a glob never includes the cluster's secrets.

// isSecret reports whether a path is one of the Spec's SecretFiles, or a daemon's data folder, which
// holds the token and other jobs' notify URLs.
func (c *collector) isSecret(path string, mayBeFolder bool) bool {
	if mayBeFolder && isDaemonFolder(path) {
		return true
	}
	if len(c.secrets) == 0 {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(c.secrets, func(secret os.FileInfo) bool { return os.SameFile(secret, info) })
}

// holdsSecret is isSecret for a glob's match, which may also lie within a daemon's folder below base.
func (c *collector) holdsSecret(match, base string) bool {
	for above := filepath.Dir(match); len(above) > len(base); above = filepath.Dir(above) {
		if isDaemonFolder(above) {
			return true
		}
	}
	return c.isSecret(match, true)
}

func isDaemonFolder(path string) bool {
	return slices.ContainsFunc([]string{"coordinator.lock", "executor.lock"}, func(lock string) bool {
		_, err := os.Lstat(filepath.Join(path, lock))
		return err == nil
	})
}

// statAll skips files that do not exist, since those cannot be shipped either.
func statAll(paths []string) (infos []os.FileInfo) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}
