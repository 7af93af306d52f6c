package hadoopconf

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/plan"
)

// FileSettings reads the properties that apply to new files. A malformed one is an error, as it is in Hadoop:
// ignoring a bad umask would publish files that anyone can read.
func (c *Config) FileSettings() (plan.FileSettings, error) {
	umask, err := c.umask()
	if err != nil {
		return plan.FileSettings{}, err
	}
	replication, err := c.size("dfs.replication")
	if err != nil {
		return plan.FileSettings{}, err
	}
	blockSize, err := c.size("dfs.blocksize")
	return plan.FileSettings{Umask: umask, Replication: int(replication), BlockSize: blockSize, Encryption: c.s3Encryption()}, err
}

var bucketEncryption = regexp.MustCompile(`^fs\.s3a\.bucket\.(.+)\.(?:server-side-)?encryption[.-](?:algorithm|key)$`)

// s3Encryption returns nil if no property asks for encryption.
func (c *Config) s3Encryption() *plan.S3Encryption {
	all := plan.S3Encryption{Default: c.encryption("fs.s3a."), Buckets: map[string]plan.Encryption{}}
	for name := range c.values {
		if parts := bucketEncryption.FindStringSubmatch(name); parts != nil {
			all.Buckets[parts[1]] = c.encryption("fs.s3a.bucket."+parts[1]+".", "fs.s3a.")
		}
	}
	if all.Default.Method == "" && len(all.Buckets) == 0 {
		return nil
	}
	return &all
}

// encryption reads each property under the first prefix that has it, by its current or deprecated name.
func (c *Config) encryption(prefixes ...string) plan.Encryption {
	var method, key string
	for _, prefix := range prefixes {
		method = cmp.Or(method, c.firstOf(prefix+"encryption.algorithm", prefix+"server-side-encryption-algorithm"))
		key = cmp.Or(key, c.firstOf(prefix+"encryption.key", prefix+"server-side-encryption.key"))
	}
	method = strings.ToUpper(method)
	if !strings.HasSuffix(method, "-KMS") || key == c.customerKey() {
		key = ""
	}
	return plan.Encryption{Method: method, KMSKey: key}
}

// customerKey returns the default key if the default method is SSE-C. That key is a secret and not a key ID,
// so a bucket with another method must not inherit it.
func (c *Config) customerKey() string {
	if strings.EqualFold(c.firstOf("fs.s3a.encryption.algorithm", "fs.s3a.server-side-encryption-algorithm"), "SSE-C") {
		return c.firstOf("fs.s3a.encryption.key", "fs.s3a.server-side-encryption.key")
	}
	return ""
}

// firstOf returns the value of the first of the named properties that is set.
func (c *Config) firstOf(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, strings.TrimSpace(c.Get(name, "")))
	}
	return value
}

// size reads a positive number such as 3 or 128m. It is zero if the property is not set.
func (c *Config) size(name string) (int64, error) {
	written := strings.TrimSpace(c.Get(name, ""))
	if written == "" {
		return 0, nil
	}
	digits, shift := written, 0
	if unit := strings.Index("kmgt", strings.ToLower(written[len(written)-1:])); unit >= 0 {
		digits, shift = written[:len(written)-1], 10*(unit+1)
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n <= 0 || n > math.MaxInt64>>shift {
		return 0, fmt.Errorf("%s is %q, which is not a positive number", name, written)
	}
	return n << shift, nil
}

var umaskClause = regexp.MustCompile(`^([ugoa]*)([-+=])([rwx]*)$`)

// umask reads an octal mask, or a symbolic one such as u=rwx,g=rx,o= that lists what is allowed.
// Hadoop, unlike a shell, starts from nothing allowed, so u=rwx alone means 077.
func (c *Config) umask() (*uint32, error) {
	const name = "fs.permissions.umask-mode"
	written := strings.TrimSpace(c.Get(name, ""))
	if written == "" {
		return nil, nil
	}
	if octal, err := strconv.ParseUint(strings.TrimPrefix(written, "+"), 8, 9); err == nil {
		return new(uint32(octal)), nil
	}
	var allowed uint32
	for clause := range strings.SplitSeq(strings.TrimSuffix(written, ","), ",") {
		parts := umaskClause.FindStringSubmatch(strings.TrimSpace(clause))
		if parts == nil {
			return nil, fmt.Errorf("%s is %q; write it in octal, as 027, or as u=rwx,g=rx,o=", name, written)
		}
		who := uint32(0o777)
		if parts[1] != "" {
			who = permissionBits(parts[1])
		}
		// If several clauses name one class of users, Hadoop keeps only the last.
		allowed &^= who
		if parts[2] != "-" {
			allowed |= who & permissionBits(parts[3])
		}
	}
	return new(0o777 &^ allowed), nil
}

func permissionBits(letters string) (bits uint32) {
	byLetter := map[rune]uint32{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111}
	for _, letter := range letters {
		bits |= byLetter[letter]
	}
	return bits
}
