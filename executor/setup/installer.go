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
	// networkSettings are how pip, uv and git find proxies, certificates and credentials. Case does not count.
	networkSettings = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT",
		"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NETRC", "SSH_AUTH_SOCK", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_CACHE_HOME",
	}
	// redirectSettings would have packages go elsewhere than into the virtualenv, or count as installed already.
	redirectSettings = []string{
		"PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PIP_DRY_RUN", "UV_SYSTEM_PYTHON", "UV_PYTHON", "PYTHONPATH", "VIRTUAL_ENV",
	}
	// uvNames are uv's names for pip's settings. It reads none of pip's, and would turn to the public index.
	uvNames = map[string]string{
		"PIP_INDEX_URL": "UV_INDEX_URL", "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL", "PIP_CONSTRAINT": "UV_CONSTRAINT",
		"PIP_TRUSTED_HOST": "UV_INSECURE_HOST", "PIP_CERT": "SSL_CERT_FILE",
	}
)

func isInstallerOption(name string) bool {
	return strings.HasPrefix(name, "PIP_") || strings.HasPrefix(name, "UV_")
}

// installerSettings are the executor's variables that reach the installer, and no other command.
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

// installerSecrets names the settings to mask: credentials, and addresses, which may hold them.
func installerSecrets() (names []string) {
	for name, value := range installerSettings() {
		isCredential := slices.ContainsFunc([]string{"PASSWORD", "TOKEN", "SECRET", "USERNAME"}, func(word string) bool { return strings.Contains(name, word) })
		if isCredential || strings.Contains(value, "://") || strings.Contains(value, "@") {
			names = append(names, name)
		}
	}
	return names
}

// installerEnvironment adds the executor's settings to the job's variables, which win.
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

// addPipSettingsForUV gives uv those of pip's settings that it has no variable for yet: pip's
// variables first, and then its files, as "pip config list" prints them.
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

// pipCommands make a virtualenv at target, and install a requirements file in it.
func pipCommands(python, target, file string) [][]string {
	inside := filepath.Join(target, "bin", "python3")
	return [][]string{
		{python, "-I", "-m", "venv", target},
		{inside, "-I", "-m", "pip", "install", "--no-input", "--no-user", "--disable-pip-version-check", "--no-warn-script-location", "-r", file},
	}
}

// uvCommands do as pipCommands. With refresh, uv does not trust what it has built before, since it
// tells whether a project has changed by its pyproject.toml alone.
func uvCommands(env process.Env, python, target, file string, refresh bool) [][]string {
	inside := filepath.Join(target, "bin", "python3")
	// A link into uv's cache would let a task that changes the virtualenv spoil the next one too.
	install := []string{"uv", "pip", "install", "--python", inside, "--link-mode", "copy", "--compile-bytecode", "-r", file}
	if refresh {
		install = append(install, "--refresh")
	}
	if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(env["PIP_NO_INDEX"])) {
		install = append(install, "--no-index")
	}
	for _, links := range strings.Fields(env["PIP_FIND_LINKS"]) {
		if _, err := os.Stat(links); err == nil || !filepath.IsAbs(links) { // pip does without a missing folder, and uv does not.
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
