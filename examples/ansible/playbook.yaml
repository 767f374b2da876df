# With the shim installed, the module reports `changed` only for a real upgrade. The post-renderer then keeps the
# fields under `keep:` in the rules file. The module takes it as a path alone, so a script gives the arguments.
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Deploy the chart
      kubernetes.core.helm:
        name: web
        namespace: "{{ release_namespace }}"
        kubeconfig: "{{ kubeconfig }}"
        context: "{{ kube_context }}"
        chart_ref: "{{ chart }}"
        values:
          replicas: "{{ replicas | default(2) | int }}"
        # On Helm 4, set `renderer` to the name in plugin.yaml.
        post_renderer: "{{ renderer | default(playbook_dir ~ '/post-render.sh') }}"
      environment:
        NOCHANGE_NAMESPACE: "{{ release_namespace }}"
        NOCHANGE_KUBECONFIG: "{{ kubeconfig }}"
        NOCHANGE_CONTEXT: "{{ kube_context }}"
