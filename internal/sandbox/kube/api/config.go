package api

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// podNamespaceFile is where a pod finds the name of its own namespace.
const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// loadConfig returns the server, login and namespace of a context. It reads the files in KUBECONFIG,
// else ~/.kube/config, else the service account of the pod that it runs in.
func loadConfig(contextName string) (config *rest.Config, namespace string, err error) {
	home, _ := os.UserHomeDir()
	files := cmp.Or(os.Getenv("KUBECONFIG"), filepath.Join(home, ".kube", "config"))
	existing, err := checkFiles(filepath.SplitList(files))
	if err != nil {
		return nil, "", err
	}
	if len(existing) == 0 {
		if os.Getenv("KUBERNETES_SERVICE_HOST") != "" && contextName == "" {
			return loadPodConfig()
		}
		return nil, "", fmt.Errorf("there is no kubeconfig at %s; set KUBECONFIG", files)
	}
	rules := clientcmd.ClientConfigLoadingRules{Precedence: existing}
	merged, err := rules.Load()
	if err != nil {
		return nil, "", err
	}
	contextName = cmp.Or(contextName, merged.CurrentContext)
	if err := checkContext(merged, contextName, files); err != nil {
		return nil, "", err
	}
	chosen := merged.Contexts[contextName]
	if user := merged.AuthInfos[chosen.AuthInfo]; user != nil && user.Exec != nil {
		// A plugin may be run at any time during a job, when nobody is there to answer it.
		user.Exec.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
	}
	config, err = clientcmd.NewNonInteractiveClientConfig(*merged, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("the context %q in %s cannot be used: %w", contextName, files, err)
	}
	return config, cmp.Or(chosen.Namespace, "default"), nil
}

// checkFiles returns those of the kubeconfig files that exist, and fails if one cannot be read or parsed.
func checkFiles(names []string) (existing []string, err error) {
	for _, name := range names {
		text, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if _, err := clientcmd.Load(text); err != nil { // The error is not shown, because it may quote a token.
			return nil, fmt.Errorf("%s is not a kubeconfig file; `kubectl config view` says what is wrong with it", name)
		}
		existing = append(existing, name)
	}
	return existing, nil
}

// checkContext reports the common faults of a context with their fixes, which client-go's own messages lack.
func checkContext(config *clientcmdapi.Config, name, files string) error {
	chosen := config.Contexts[name]
	if chosen == nil {
		return fmt.Errorf("%s has no context %q; choose one of `kubectl config get-contexts` with --kube-context", files, name)
	}
	if cluster := config.Clusters[chosen.Cluster]; cluster == nil || cluster.Server == "" {
		return fmt.Errorf("%s gives no server for the cluster %q", files, chosen.Cluster)
	}
	user := config.AuthInfos[chosen.AuthInfo]
	if user != nil && (user.AuthProvider != nil || user.Username != "" || user.Impersonate != "") {
		return fmt.Errorf("the user %q in %s has auth-provider, username or as; give it a token, a certificate or an exec plugin instead",
			chosen.AuthInfo, files)
	}
	return nil
}

func loadPodConfig() (config *rest.Config, namespace string, err error) {
	name, err := os.ReadFile(podNamespaceFile)
	if err != nil {
		return nil, "", err
	}
	config, err = rest.InClusterConfig()
	return config, strings.TrimSpace(string(name)), err
}
