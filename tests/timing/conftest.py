from tests.r_session import r  # noqa: F401
