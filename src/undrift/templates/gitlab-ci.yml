include:
  - local: .ci/undrift/gitlab.yml
