version: v2
lint:
  use:
    - STANDARD
  ignore_only:
    # libtpu chose this package name, and it is part of every method's path.
    PACKAGE_VERSION_SUFFIX:
      - tpu
breaking:
  use:
    - FILE
