; The Windows installer: for one user, with no administrator rights. build.py passes VERSION, BUNDLE and OUTPUT.
; The Path, dsh and running programs are left to `ctxtray.exe setup` (desktop/ctxtray/cli/windows_setup.py).
Unicode true
ManifestDPIAware true
RequestExecutionLevel user

!include LogicLib.nsh
!include MUI2.nsh

!define NAME "Context Tray"
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\ctxtray"
!define SHORTCUT "$SMPROGRAMS\${NAME}.lnk"
; The uninstaller deletes whole folders, so they are ones that only this installer makes.
!define APP "$INSTDIR\ctxtray"
!define STAGED "$INSTDIR\ctxtray.new"

Name "${NAME}"
BrandingText "${NAME} ${VERSION}"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\${NAME}"

!define MUI_COMPONENTSPAGE_NODESC
!define MUI_FINISHPAGE_RUN "${APP}\ctxtrayw.exe"
!define MUI_FINISHPAGE_TEXT "$(Finished)"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "$(Removing)"
!insertmacro MUI_PAGE_COMPONENTS
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English
!insertmacro MUI_LANGUAGE SimpChinese

LangString AtLogin ${LANG_ENGLISH} "Start at login"
LangString AtLogin ${LANG_SIMPCHINESE} "登录时启动"
LangString Finished ${LANG_ENGLISH} "If dsh is not connected yet, click Connect in the panel.$\n$\nThe ctxtray command works in terminals that you open from now on."
LangString Finished ${LANG_SIMPCHINESE} "如果还没有连接 dsh，请在面板中点击“连接”。$\n$\n此后新打开的终端里可以使用 ctxtray 命令。"
LangString Removing ${LANG_ENGLISH} "${NAME} will be disconnected from dsh and removed. Your sessions, notes and settings stay."
LangString Removing ${LANG_SIMPCHINESE} "将断开 ${NAME} 与 dsh 的连接并将其删除。你的会话、笔记和设置都会保留。"
LangString InUse ${LANG_ENGLISH} "Another program is using ${APP}. Close it, then try again."
LangString InUse ${LANG_SIMPCHINESE} "另一个程序正在使用 ${APP}。请关闭它，然后重试。"

!macro Run PROGRAM ARGUMENTS
    nsExec::Exec '"${PROGRAM}\ctxtray.exe" ${ARGUMENTS}'
    Pop $0
!macroend

; Repeats a change of files until it works or the user gives up. A terminal or a virus scanner may hold one.
!macro Insist CHANGE
    ${Do}
        ClearErrors
        ${CHANGE}
        ${IfNot} ${Errors}
            ${Break}
        ${ElseIf} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "$(InUse)" /SD IDCANCEL IDCANCEL`
            Abort
        ${EndIf}
    ${Loop}
!macroend

Section "${NAME}"
    SectionIn RO
    ; The old version runs until the new one is wholly on the disk.
    RMDir /r "${STAGED}"
    SetOutPath "${STAGED}"
    File /r "${BUNDLE}\*"
    SetOutPath "$INSTDIR"
    !insertmacro Run "${STAGED}" 'setup stop "${APP}"'
    !insertmacro Insist 'RMDir /r "${APP}"'
    !insertmacro Insist 'Rename "${STAGED}" "${APP}"'
    !insertmacro Run "${APP}" "setup install"

    CreateShortcut "${SHORTCUT}" "${APP}\ctxtrayw.exe"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "${NAME}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "${APP}\ctxtrayw.exe"
    WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegStr HKCU "${UNINSTALL_KEY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1
SectionEnd

Section /o "$(AtLogin)" AtLoginSection
    !insertmacro Run "${APP}" "autostart on"
SectionEnd

; An upgrade leaves this choice as the user has it, so it is offered only the first time.
Function .onInit
    ${If} ${FileExists} "$INSTDIR\uninstall.exe"
        SectionSetText ${AtLoginSection} ""
    ${EndIf}
FunctionEnd

Section Uninstall
    SetOutPath "$TEMP"
    !insertmacro Run "${APP}" "setup uninstall"
    !insertmacro Insist 'RMDir /r "${APP}"'
    RMDir /r "${STAGED}"
    Delete "${SHORTCUT}"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    DeleteRegKey HKCU "${UNINSTALL_KEY}"
SectionEnd
