package hadoopconf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUmask(t *testing.T) {
	for written, want := range map[string]uint32{
		"077": 0o077, " 0027\n": 0o027, "000": 0, "u=rwx,g=rx,o=": 0o027, "u=rwx, g=r-x": 0o1000, "u=rwx": 0o077,
		"ug+rwx,o-rwx": 0o007, "a=rx,u=rwx": 0o022, "=rwx": 0, "089": 0o1000, "1777": 0o1000, "private": 0o1000, "${unset}": 0o1000,
	} {
		config, err := load(t, nil, "dfs.umaskmode="+written)
		if err != nil {
			t.Fatal(err)
		}
		settings, err := config.FileSettings()
		if malformed := want > 0o777; malformed != (err != nil) {
			t.Errorf("%q: the error is %v", written, err)
		} else if !malformed && *settings.Umask != want {
			t.Errorf("%q: got %03o, want %03o", written, *settings.Umask, want)
		}
	}
}

func TestBlockSize(t *testing.T) {
	for written, want := range map[string]string{
		"": "0 <nil>", "128M": "134217728 <nil>", "4294967296": "4294967296 <nil>", "128MB": "not a positive", "-1": "not a positive", "9999999999t": "not a positive",
	} {
		config, err := load(t, nil, "dfs.block.size="+written)
		if err != nil {
			t.Fatal(err)
		}
		settings, err := config.FileSettings()
		if got := fmt.Sprint(settings.BlockSize, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", written, got, want)
		}
	}
}

func TestSiteIsFoundUnderHadoopHome(t *testing.T) {
	for _, below := range []string{"etc/hadoop", "conf"} {
		home := t.TempDir()
		t.Setenv("HADOOP_HOME", home)
		if err := os.MkdirAll(filepath.Join(home, below), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(home, below, "hdfs-site.xml"), []byte(wrap(`<property name="k" value="1"/>`)), 0o600); err != nil {
			t.Fatal(err)
		}
		for confDir, want := range map[string]string{"": "1", os.DevNull: ""} {
			t.Setenv("HADOOP_CONF_DIR", confDir)
			config, err := Load(Generic{})
			if err != nil {
				t.Fatal(err)
			}
			if got := config.Get("k", ""); got != want {
				t.Errorf("%s, with HADOOP_CONF_DIR=%s: got %q, want %q", below, confDir, got, want)
			}
		}
	}
}

func TestASecretEncryptionKeyStaysOutOfThePlan(t *testing.T) {
	config, err := load(t, nil, "fs.s3a.encryption.algorithm=SSE-C", "fs.s3a.encryption.key=secret", "fs.s3a.bucket.a.b.encryption.algorithm=SSE-KMS")
	if err != nil {
		t.Fatal(err)
	}
	settings, err := config.FileSettings()
	if got := fmt.Sprint(*settings.Encryption); err != nil || got != "{{SSE-C } map[a.b:{SSE-KMS }]}" {
		t.Errorf("got %s, %v", got, err)
	}
}
