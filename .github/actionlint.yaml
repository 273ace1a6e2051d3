self-hosted-runner:
  labels: [cpu, gpu-pre-ampere, gpu-ampere-or-later, multi-gpu]
