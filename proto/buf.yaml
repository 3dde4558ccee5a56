version: v2
lint:
  use:
    - STANDARD
  ignore_only:
    # Google chose these names, and they are part of every method's path.
    PACKAGE_VERSION_SUFFIX:
      - tpu
      - tpu_driver
    SERVICE_SUFFIX:
      - tpu_driver
breaking:
  use:
    - FILE
