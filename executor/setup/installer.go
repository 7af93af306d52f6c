package setup

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sluice/executor/process"
)

var (
	// networkSettings are the variables in which pip, uv and git find proxies, certificates and credentials.
	// They match in any letter case.
	networkSettings = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT",
		"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NETRC", "SSH_AUTH_SOCK", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_CACHE_HOME",
	}
	// redirectSettings would install packages outside the virtualenv, or make them look installed already.
	redirectSettings = []string{
		"PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PIP_DRY_RUN", "UV_SYSTEM_PYTHON", "UV_PYTHON", "PYTHONPATH", "VIRTUAL_ENV",
	}
	// uvNames maps pip's variables to uv's. uv ignores pip's, and would silently use the public index.
	uvNames = map[string]string{
		"PIP_INDEX_URL": "UV_INDEX_URL", "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL", "PIP_CONSTRAINT": "UV_CONSTRAINT",
		"PIP_TRUSTED_HOST": "UV_INSECURE_HOST", "PIP_CERT": "SSL_CERT_FILE",
	}
)

func isInstallerOption(name string) bool {
	return strings.HasPrefix(name, "PIP_") || strings.HasPrefix(name, "UV_")
}

// installerSettings returns the executor's variables that are passed to the installer only.
func installerSettings() process.Env {
	settings := process.Env{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if isInstallerOption(name) || slices.Contains(networkSettings, strings.ToUpper(name)) {
			settings[name] = value
		}
	}
	return settings
}

// installerSecrets names the installer's variables to mask: credentials, and URLs, which may contain them.
func installerSecrets() (names []string) {
	for name, value := range installerSettings() {
		isCredential := slices.ContainsFunc([]string{"PASSWORD", "TOKEN", "SECRET", "USERNAME"}, func(word string) bool { return strings.Contains(name, word) })
		if isCredential || strings.Contains(value, "://") || strings.Contains(value, "@") {
			names = append(names, name)
		}
	}
	return names
}

// installerEnvironment merges installerSettings with the job's variables, which take precedence.
func installerEnvironment(job process.Env, sandboxed bool) process.Env {
	env := installerSettings()
	maps.Copy(env, job)
	for _, name := range redirectSettings {
		delete(env, name)
	}
	if sandboxed { // The sandbox has a cache folder of its own.
		delete(env, "PIP_CACHE_DIR")
		delete(env, "UV_CACHE_DIR")
	}
	env["PATH"] = cmp.Or(env["PATH"], process.DefaultPath)
	return env
}

// addPipSettingsForUV translates pip's settings for uv, unless uv's own variable is set. pip's variables take
// precedence over its files, whose content is the output of "pip config list".
func addPipSettingsForUV(env process.Env, configured string) {
	for _, section := range []string{"install.", "global."} {
		for line := range strings.Lines(configured) {
			setting, inSection := strings.CutPrefix(strings.TrimSpace(line), section)
			key, value, _ := strings.Cut(setting, "=")
			name := "PIP_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
			if inSection && env[name] == "" {
				env[name] = strings.TrimSpace(strings.ReplaceAll(strings.Trim(value, `'"`), `\n`, " "))
			}
		}
	}
	for pips, uvs := range uvNames {
		if env[uvs] == "" && env[pips] != "" {
			env[uvs] = env[pips]
		}
	}
}

// pipCommands returns the commands that create a virtualenv at target and install a requirements file in it.
func pipCommands(python, target, file string) [][]string {
	inside := filepath.Join(target, "bin", "python3")
	return [][]string{
		{python, "-I", "-m", "venv", target},
		{inside, "-I", "-m", "pip", "install", "--no-input", "--no-user", "--disable-pip-version-check", "--no-warn-script-location", "-r", file},
	}
}

// uvCommands is pipCommands for uv. If refresh is set, uv rebuilds local projects; by itself it does so only when
// pyproject.toml changes.
func uvCommands(env process.Env, python, target, file string, refresh bool) [][]string {
	inside := filepath.Join(target, "bin", "python3")
	// Copy, because a task that modified a hard link into uv's cache would corrupt later virtualenvs too.
	install := []string{"uv", "pip", "install", "--python", inside, "--link-mode", "copy", "--compile-bytecode", "-r", file}
	if refresh {
		install = append(install, "--refresh")
	}
	if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(env["PIP_NO_INDEX"])) {
		install = append(install, "--no-index")
	}
	for _, links := range strings.Fields(env["PIP_FIND_LINKS"]) {
		if _, err := os.Stat(links); err == nil || !filepath.IsAbs(links) { // pip ignores a missing folder, but uv fails.
			install = append(install, "--find-links", links)
		}
	}
	return [][]string{{"uv", "venv", "--no-project", "--python", python, target}, install}
}

func isOnPath(program, path string) bool {
	return slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, program))
		return err == nil && filepath.IsAbs(dir)
	})
}
