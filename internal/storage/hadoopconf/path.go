package hadoopconf

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"sluice/internal/storage/secreturl"
)

// uri matches scheme:/path and scheme://authority/path. Hadoop takes the path as it is written,
// with no percent escapes.
var uri = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)(.*)|(/.*))$`)

// Locate resolves a path as Hadoop does. For an absolute path, base is empty and rest is its location. For a relative
// path, rest is the path and base is the folder that it starts from: the current directory if the default file system
// is the local disk, and otherwise the user's home folder on that file system.
func (c *Config) Locate(written string) (base, rest string, err error) {
	if public := secreturl.Public(written); public != written { // Streaming passes its paths to commands in the environment, so they cannot be kept secret.
		return "", "", fmt.Errorf("%s has a password or a query, which only a job file's input can keep secret", public)
	}
	if base, rest, err = c.locate(written); err != nil {
		return "", "", err
	}
	root, _ := Split(Join(base, rest))
	return base, rest, c.checkEndpoint(root)
}

func (c *Config) locate(written string) (base, rest string, err error) {
	defaultRoot := c.DefaultRoot()
	switch root, inner := Split(written); {
	case uri.MatchString(written):
		if strings.HasSuffix(root, "://") && strings.HasPrefix(defaultRoot, root) {
			root = defaultRoot
		}
		return "", root + path.Clean("/"+inner), nil
	case path.IsAbs(written):
		return "", defaultRoot + path.Clean(written), nil
	case defaultRoot != "":
		return defaultRoot + "/user/" + User(), path.Clean(written), nil
	default:
		base, err = os.Getwd()
		return base, path.Clean(written), err
	}
}

// DefaultRoot returns fs.defaultFS as scheme://authority, or "" for the local disk. It also accepts the
// deprecated forms "local" and HOST:PORT.
func (c *Config) DefaultRoot() string {
	name := strings.TrimSpace(c.Get("fs.defaultFS", ""))
	if name != "" && name != "local" && !strings.Contains(name, "/") {
		name = "hdfs://" + name
	}
	root, _ := Split(name)
	return root
}

// checkEndpoint refuses a bucket for which Hadoop's configuration names a private S3 server, unless the AWS
// variables name one too. The request would otherwise go to Amazon.
func (c *Config) checkEndpoint(root string) error {
	bucket, isS3 := strings.CutPrefix(root, "s3://")
	endpoint := strings.TrimSpace(c.Get("fs.s3a.bucket."+bucket+".endpoint", c.Get("fs.s3a.endpoint", "")))
	if !isS3 || endpoint == "" || strings.Contains(endpoint, ".amazonaws.com") ||
		os.Getenv("AWS_ENDPOINT_URL") != "" || os.Getenv("AWS_ENDPOINT_URL_S3") != "" {
		return nil
	}
	return fmt.Errorf("fs.s3a.endpoint is not followed; to reach %s at %s, set AWS_ENDPOINT_URL to that server's URL", root, endpoint)
}

// Location is Locate followed by Join.
func (c *Config) Location(written string) (string, error) {
	base, rest, err := c.Locate(written)
	return Join(base, rest), err
}

// Join combines the two results of Locate into one location.
func Join(base, rest string) string {
	if base == "" {
		return rest
	}
	root, inner := Split(base)
	return root + path.Join(inner, rest)
}

// Split splits a Hadoop URI into scheme://authority, which is empty for the local disk, and a path.
func Split(text string) (root, inner string) {
	parts := uri.FindStringSubmatch(text)
	if parts == nil {
		return "", text
	}
	scheme, inner := strings.ToLower(parts[1]), parts[3]+parts[4]
	switch scheme {
	case "file":
		return "", inner
	case "s3a", "s3n":
		scheme = "s3"
	}
	return scheme + "://" + parts[2], inner
}

// URI formats a location as Hadoop prints it.
func URI(location string) string {
	if path.IsAbs(location) {
		return "file:" + location
	}
	return location
}
