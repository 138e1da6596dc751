@echo off
rem Sets up what is missing, then runs it. This is ./run for Windows.
rem   .\run.cmd [COMMAND...]   the tray, or any ctxtray command
rem   .\run.cmd test [ARGS]    the tests; ARGS go to pytest
setlocal
set python=python
py -3 -c "" >nul 2>&1 && set python=py -3
%python% "%~dp0tools\run_on_windows.py" %*
exit /b %errorlevel%
